-- question: How long did each phase take, day by day?
-- row: one phase of a cohort's chain on one day
-- column run_date: the UTC date on which the runs started
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column run_count: bootstraps that passed through it that day
-- column p50_s: its median duration
-- column p95_s: the 95th percentile
-- column usual_s: its usual duration, from before any slowdown that still stands
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: One night's runs share their hardware, so a single odd day is not yet a change.
SELECT
    run_date,
    from_milestone,
    to_milestone,
    count(*) AS run_count,
    quantile_cont(duration_s, 0.5) AS p50_s,
    quantile_cont(duration_s, 0.95) AS p95_s,
    usual_s,
    _cohort_job(min(job)) AS job,
    nullif(_phases.cohort, '') AS cohort
FROM _phases
WHERE phase_number IS NOT NULL AND duration_s IS NOT NULL
GROUP BY _phases.cohort, phase_number, from_milestone, to_milestone, usual_s, run_date
ORDER BY cohort, phase_number, run_date

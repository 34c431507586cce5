-- question: How long does each phase take?
-- row: one phase of a cohort's chain
-- column from_milestone: where it begins
-- column to_milestone: where it ends
-- column run_count: bootstraps that passed through it
-- column p50_s: its median duration in all of them
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- column run_id: the run that took longest
-- column run_name: its name
-- column usual_s: its usual duration, from before any slowdown that still stands
-- column recent_p50_s: its median in the recent bootstraps
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: A run that did not reach both ends of a phase is not in its figures.
SELECT
    from_milestone,
    to_milestone,
    count(*) AS run_count,
    quantile_cont(duration_s, 0.5) AS p50_s,
    quantile_cont(duration_s, 0.95) AS p95_s,
    max(duration_s) AS max_s,
    arg_max(cluster_id, (duration_s, cluster_id)) AS run_id,
    arg_max(run_name, (duration_s, cluster_id)) AS run_name,
    usual_s,
    median(duration_s) FILTER (period = 'recent') AS recent_p50_s,
    _cohort_job(min(job)) AS job,
    nullif(_phases.cohort, '') AS cohort
FROM _phases
WHERE phase_number IS NOT NULL AND duration_s IS NOT NULL
GROUP BY _phases.cohort, phase_number, from_milestone, to_milestone, usual_s
ORDER BY cohort, phase_number

-- question: How long did each phase take, day by day?
-- row: one phase on one day
-- column run_date: the UTC date on which the runs started
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column run_count: bootstraps that passed through it that day
-- column p50_s: its median duration
-- column p95_s: the 95th percentile
-- caveat: One night's runs share their hardware, so a single odd day is not yet a change.
-- uses: _split_phases
-- pools
SELECT
    run_date,
    from_milestone,
    to_milestone,
    count(*) AS run_count,
    quantile_cont(duration_s, 0.5) AS p50_s,
    quantile_cont(duration_s, 0.95) AS p95_s,
    cohort
FROM _split_phases
GROUP BY cohort, phase_number, from_milestone, to_milestone, run_date
ORDER BY cohort, phase_number, run_date

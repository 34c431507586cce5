-- question: How long does each phase take?
-- row: one phase of the chain
-- column from_milestone: where it begins
-- column to_milestone: where it ends
-- column run_count: bootstraps that passed through it
-- column p50_s: its median duration
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- column run_id: the run that took longest
-- column run_name: its name
-- caveat: A run that did not reach both ends of a phase is not in its figures.
-- uses: _runs, _split_phases
-- pools
WITH totals AS (
    SELECT
        cohort,
        phase_number,
        from_milestone,
        to_milestone,
        count(*) AS run_count,
        quantile_cont(duration_s, 0.5) AS p50_s,
        quantile_cont(duration_s, 0.95) AS p95_s,
        max(duration_s) AS max_s,
        arg_max(run_id, (duration_s, run_id)) AS run_id
    FROM _split_phases
    GROUP BY cohort, phase_number, from_milestone, to_milestone
)

SELECT
    totals.from_milestone,
    totals.to_milestone,
    totals.run_count,
    totals.p50_s,
    totals.p95_s,
    totals.max_s,
    _runs.run_id,
    _runs.run_name,
    totals.cohort
FROM totals
INNER JOIN _runs ON totals.run_id = _runs.run_id
ORDER BY totals.cohort, totals.phase_number

-- row: a landmark that one of the runs reached or, if it is a bootstrap, that its cluster did
-- param run_ids VARCHAR[]: the runs
-- column run_id: the run
-- column milestone: its name
-- column elapsed_s: when it was reached
-- column phase_number: the place of the phase that it ends in the chain of the run's cohort
-- uses: _arrivals, _clusters, _cohort_chains, _runs, milestones, _is_landmark
WITH bootstrapped AS (
    SELECT run_id FROM _clusters
    WHERE is_bootstrap
),

reached AS (
    SELECT
        run_id,
        milestone,
        elapsed_s
    FROM _arrivals
    UNION ALL
    SELECT
        milestones.run_id,
        milestones.milestone,
        milestones.elapsed_s
    FROM milestones
    ANTI JOIN bootstrapped ON milestones.run_id = bootstrapped.run_id
)

SELECT
    reached.*,
    chains.phase_number
FROM reached
INNER JOIN _runs ON reached.run_id = _runs.run_id
LEFT JOIN _cohort_chains AS chains
    ON _runs.cohort = chains.cohort AND reached.milestone = chains.to_milestone
WHERE list_contains($run_ids, reached.run_id) AND _is_landmark(reached.milestone)
ORDER BY reached.run_id, reached.elapsed_s, reached.milestone

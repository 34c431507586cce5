-- row: a run that --since, --until and --where leave
-- column period: `recent`, `baseline`, or NULL for a run that is neither
-- column build_id: its build, if it has one
-- column cluster_id: its cluster
-- column cohort: the runs that it is compared with, such as `job=a, branch=main`
-- uses: _memberships, _runs
SELECT
    _runs.* EXCLUDE (
        build_id, is_gated, cohort, is_chosen, cohort_period, night, is_in_history -- noqa: RF02
    ),
    _runs.build_id,
    _memberships.cluster_id,
    nullif(_runs.cohort, '') AS cohort
FROM _runs
INNER JOIN _memberships ON _runs.run_id = _memberships.run_id

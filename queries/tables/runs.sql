-- row: a run that --since, --until and --where leave
-- column period: `recent`, `baseline`, or NULL for a run that is neither
-- column build_id: its build, if it has one
-- column cluster_id: its cluster
-- column cohort: the runs that it is compared with, such as `job=a, branch=main`
-- column end_cause: why it ended fatally: `etcd_unreachable`, `certificate`, `port_in_use`,
--   `bad_config`, `hook_failed`, `panic`, `killed` or `other`
-- column end_detail: the words that show it, which are often not its last
-- uses: _end_causes, _memberships, _runs
SELECT
    _runs.* EXCLUDE (
        build_id, is_gated, cohort, is_chosen, cohort_period, night, is_in_history -- noqa: RF02
    ),
    _runs.build_id,
    _memberships.cluster_id,
    nullif(_runs.cohort, '') AS cohort,
    _end_causes.end_cause,
    _end_causes.end_detail
FROM _runs
INNER JOIN _memberships ON _runs.run_id = _memberships.run_id
LEFT JOIN _end_causes ON _runs.run_id = _end_causes.run_id

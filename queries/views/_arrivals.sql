-- row: a milestone of a cluster that counts in milestone statistics
-- column run_id: the cluster
-- column milestone: its name
-- column elapsed_s: seconds from the start of the cluster
-- column logged_by_run_id: the run that logged it first
-- column logged_by_seq: its event
-- column cohort: the cluster's cohort, or ''
-- column period: its period among all runs
-- column cohort_period: its period in its cohort
-- column minor_version: its minor version
-- column is_chosen: false if it is here only to be shown
-- uses: _clusters, _run_milestones, _shared_milestones, _elapsed_s
WITH reached AS (
    SELECT
        run_id AS cluster_id,
        milestone,
        run_id,
        seq,
        ts,
        FALSE AS is_shared
    FROM _run_milestones
    UNION ALL
    SELECT
        *,
        TRUE AS is_shared
    FROM _shared_milestones
)

SELECT
    _clusters.run_id,
    reached.milestone,
    _elapsed_s(_clusters.started_at, reached.ts) AS elapsed_s,
    reached.run_id AS logged_by_run_id,
    reached.seq AS logged_by_seq,
    _clusters.cohort,
    _clusters.period,
    _clusters.cohort_period,
    _clusters.minor_version,
    _clusters.is_chosen
FROM reached
INNER JOIN _clusters ON reached.cluster_id = _clusters.run_id
WHERE _clusters.is_bootstrap AND (reached.is_shared OR _clusters.run_count = 1)

-- row: a run that `check` counts, with the columns of `_runs`
-- column cluster_id: its cluster
-- column case_id: what it counts as: its cluster or, if that began in an earlier period, the first
--   of the cluster's runs in this one
-- uses: _clusters, _judged_clusters, _memberships, _runs
-- cached
SELECT
    _runs.*,
    _memberships.cluster_id,
    first(_runs.run_id) OVER (
        PARTITION BY _memberships.cluster_id, _runs.cohort, _runs.cohort_period
        ORDER BY _runs.run_id != _memberships.cluster_id, _runs.started_at, _runs.run_id
    ) AS case_id
FROM _runs
INNER JOIN _memberships ON _runs.run_id = _memberships.run_id
LEFT JOIN _clusters ON _memberships.cluster_id = _clusters.run_id
LEFT JOIN _judged_clusters AS judged ON _memberships.cluster_id = judged.run_id
-- A filter can leave a run without the one that opened its cluster.
WHERE _runs.is_in_history AND (judged.run_id IS NOT NULL OR _clusters.run_id IS NULL)

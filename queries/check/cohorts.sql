-- row: one cohort in one period
-- column cohort: the cohort, or ''
-- column period: `recent` or `baseline`
-- column run_count: its runs
-- column fatal_run_count: those that ended fatally
-- column cluster_count: the clusters of its runs that count
-- column fatal_count: those with a run that ended fatally
-- column bootstrap_count: those that count in milestone statistics, and were not cut short
-- column most_of_one_change: if each of them tested a change, the most that one change has
-- column fatal_run_id: the latest of their runs that ended fatally
-- uses: _clusters, _judged_clusters, _memberships, _runs
WITH periods AS (
    SELECT
        _runs.cohort,
        _runs.cohort_period AS period,
        _runs.run_id,
        _runs.started_at,
        _runs.end_kind = 'fatal' AS is_fatal,
        _memberships.cluster_id,
        judged.is_bootstrap AND NOT judged.is_cut_short AS is_bootstrap,
        _clusters.change,
        count(DISTINCT judged.run_id) OVER (PARTITION BY _runs.cohort, _clusters.change)
            AS change_cluster_count,
        -- A filter can leave a run without the one that opened its cluster.
        judged.run_id IS NOT NULL OR _clusters.run_id IS NULL AS counts
    FROM _runs
    INNER JOIN _memberships ON _runs.run_id = _memberships.run_id
    LEFT JOIN _clusters ON _memberships.cluster_id = _clusters.run_id
    LEFT JOIN _judged_clusters AS judged ON _memberships.cluster_id = judged.run_id
    WHERE _runs.cohort_period IS NOT NULL
)

SELECT
    cohort,
    period,
    count(*) AS run_count,
    count(*) FILTER (is_fatal) AS fatal_run_count,
    count(DISTINCT cluster_id) FILTER (counts) AS cluster_count,
    count(DISTINCT cluster_id) FILTER (counts AND is_fatal) AS fatal_count,
    count(*) FILTER (is_bootstrap AND run_id = cluster_id) AS bootstrap_count,
    if(bool_and(change IS NOT NULL), max(change_cluster_count), 0) AS most_of_one_change,
    arg_max(run_id, (started_at, run_id)) FILTER (counts AND is_fatal) AS fatal_run_id
FROM periods
GROUP BY cohort, period
ORDER BY cohort, period

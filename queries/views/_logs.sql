-- row: a log of another component whose cluster is chosen, or that has none and fits the choice
-- column build_id: its build
-- column cluster_id: its cluster
-- column shift: as in `_log_clusters`
-- column correction: the same where its own year is the guess, else nothing
-- column cohort: its cluster's cohort, else its own, or ''
-- uses: _log_clusters, _runs, stored_component_logs, _cohort, _is_chosen, _is_guess
-- cached
WITH like_runs AS (
    SELECT
        *,
        NULL::BIGINT AS minor_version
    FROM stored_component_logs
)

SELECT
    like_runs.* EXCLUDE (minor_version), -- noqa: RF02
    _log_clusters.build_id,
    _log_clusters.cluster_id,
    _log_clusters.shift,
    if(_is_guess(like_runs.year_from), _log_clusters.shift, INTERVAL 0 DAY) AS correction,
    coalesce(_runs.cohort, _cohort(like_runs, NULL)) AS cohort -- noqa: RF02
FROM like_runs
INNER JOIN _log_clusters ON like_runs.log_id = _log_clusters.log_id
LEFT JOIN _runs ON _log_clusters.cluster_id = _runs.run_id
WHERE
    _runs.run_id IS NOT NULL
    OR (_log_clusters.cluster_id IS NULL AND _is_chosen(like_runs)) -- noqa: RF02

-- row: a cluster that counts in milestone statistics, and how far it is known to have come
-- column run_id: the cluster
-- column cohort: its cohort, or ''
-- column minor_version: its minor version
-- column is_chosen: false if it is here only to be shown
-- column is_fatal: whether its last server ended fatally
-- column logged_s: for how long it logged
-- column furthest_s: the usual time of the landmark that usually comes last, of those it reached
-- column hidden_s: as in `_holes`, or 0
-- uses: _arrivals, _clusters, _cohort_times, _holes, _is_landmark
-- cached
WITH usual AS (
    SELECT * FROM _cohort_times
    WHERE reached >= 3 AND _is_landmark(milestone)
),

furthest AS (
    SELECT
        _arrivals.run_id,
        max(usual.p50_s) AS p50_s
    FROM _arrivals
    INNER JOIN usual ON _arrivals.cohort = usual.cohort AND _arrivals.milestone = usual.milestone
    GROUP BY _arrivals.run_id
)

SELECT
    _clusters.run_id,
    _clusters.cohort,
    _clusters.minor_version,
    _clusters.is_chosen,
    _clusters.is_fatal,
    _clusters.logged_s,
    coalesce(furthest.p50_s, 0) AS furthest_s,
    coalesce(_holes.hidden_s, 0) AS hidden_s
FROM _clusters
LEFT JOIN furthest ON _clusters.run_id = furthest.run_id
LEFT JOIN _holes ON _clusters.run_id = _holes.run_id
WHERE _clusters.is_bootstrap

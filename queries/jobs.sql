-- question: How is each cohort doing?
-- row: one cohort
-- column cohort: its job, branch and type of build, or the labels of `--by`
-- column build_count: its builds
-- column failed_count: those whose result is a failure
-- column no_log_count: those that left no API server's log
-- column cluster_count: its clusters
-- column done: the milestone that ends the total time
-- column done_count: the clusters that reached it
-- column total_p50_s: their median time to get there
-- column total_p95_s: the 95th percentile
-- column recent_total_p50_s: the median of the recent ones
-- column last_started_at: the start of its newest build or cluster
-- caveat: Failed builds are counted by their results, which Zuul's files lack. `check` and
--   `failed_builds` also count those that ended with no result and no log.
-- uses: _builds, _clusters, _totals, _is_failure
WITH build_totals AS (
    SELECT
        cohort,
        count(*) AS build_count,
        count(*) FILTER (_is_failure(result)) AS failed_count,
        count(*) FILTER (run_count = 0) AS no_log_count,
        max(started_at) AS started_at
    FROM _builds
    GROUP BY cohort
),

cluster_totals AS (
    SELECT
        _clusters.cohort,
        count(*) AS cluster_count,
        string_agg(DISTINCT _totals.done, ', ' ORDER BY _totals.done) AS done,
        count(_totals.total_s) AS done_count,
        median(_totals.total_s) AS p50_s,
        quantile_cont(_totals.total_s, 0.95) AS p95_s,
        median(_totals.total_s) FILTER (_clusters.cohort_period = 'recent') AS recent_p50_s,
        max(_clusters.started_at) AS started_at
    FROM _clusters
    LEFT JOIN _totals ON _clusters.run_id = _totals.run_id
    GROUP BY _clusters.cohort
)

SELECT
    nullif(coalesce(build_totals.cohort, cluster_totals.cohort), '') AS cohort,
    coalesce(build_totals.build_count, 0) AS build_count,
    coalesce(build_totals.failed_count, 0) AS failed_count,
    coalesce(build_totals.no_log_count, 0) AS no_log_count,
    coalesce(cluster_totals.cluster_count, 0) AS cluster_count,
    cluster_totals.done,
    coalesce(cluster_totals.done_count, 0) AS done_count,
    cluster_totals.p50_s AS total_p50_s,
    cluster_totals.p95_s AS total_p95_s,
    cluster_totals.recent_p50_s AS recent_total_p50_s,
    greatest(build_totals.started_at, cluster_totals.started_at) AS last_started_at
FROM build_totals
FULL JOIN cluster_totals ON build_totals.cohort = cluster_totals.cohort
ORDER BY cohort

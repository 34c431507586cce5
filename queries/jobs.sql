-- question: How is each cohort doing?
-- row: one cohort
-- column cohort: its job, branch and type of build, or the labels of `--by`
-- column build_count: its builds
-- column failed_count: those whose `outcome` is `failed`
-- column no_log_count: those that left no API server's log
-- column cluster_count: its clusters
-- column done: the milestone that ends the total time
-- column done_count: the clusters that reached it
-- column total_p50_s: their median time to get there
-- column total_p95_s: the 95th percentile
-- column recent_total_p50_s: the median of the recent ones
-- column last_started_at: the start of its newest build or cluster
-- column job: its job
-- column passed_count: its builds that passed
-- column failure_rate: `failed_count` as a share of the builds that passed or failed
-- column usual_total_s: the usual total time, from before any slowdown that still stands
-- caveat: A build with no known result has neither passed nor failed.
WITH build_totals AS (
    SELECT
        cohort,
        min(job) AS job,
        count(*) AS build_count,
        count(*) FILTER (outcome = 'passed') AS passed_count,
        count(*) FILTER (outcome = 'failed') AS failed_count,
        count(*) FILTER (run_count = 0) AS no_log_count,
        max(started_at) AS started_at
    FROM _builds
    WHERE is_shown
    GROUP BY cohort
),

cluster_totals AS (
    SELECT
        _clusters.cohort,
        min(_clusters.job) AS job,
        count(*) AS cluster_count,
        count(_totals.total_s) AS done_count,
        median(_totals.total_s) AS p50_s,
        quantile_cont(_totals.total_s, 0.95) AS p95_s,
        median(_totals.total_s) FILTER (_clusters.period = 'recent') AS recent_p50_s,
        max(_clusters.started_at) AS started_at
    FROM _clusters
    LEFT JOIN _totals ON _clusters.cluster_id = _totals.cluster_id
    WHERE _clusters.is_shown
    GROUP BY _clusters.cohort
)

SELECT
    nullif(coalesce(build_totals.cohort, cluster_totals.cohort), '') AS cohort,
    coalesce(build_totals.build_count, 0) AS build_count,
    coalesce(build_totals.failed_count, 0) AS failed_count,
    coalesce(build_totals.no_log_count, 0) AS no_log_count,
    coalesce(cluster_totals.cluster_count, 0) AS cluster_count,
    _cohorts.done,
    coalesce(cluster_totals.done_count, 0) AS done_count,
    cluster_totals.p50_s AS total_p50_s,
    cluster_totals.p95_s AS total_p95_s,
    cluster_totals.recent_p50_s AS recent_total_p50_s,
    greatest(build_totals.started_at, cluster_totals.started_at) AS last_started_at,
    _cohort_job(coalesce(cluster_totals.job, build_totals.job)) AS job,
    coalesce(build_totals.passed_count, 0) AS passed_count,
    build_totals.failed_count / nullif(build_totals.failed_count + build_totals.passed_count, 0)
        AS failure_rate,
    _cohorts.usual_total_s
FROM build_totals
FULL JOIN cluster_totals ON build_totals.cohort = cluster_totals.cohort
LEFT JOIN _cohorts ON cluster_totals.cohort = _cohorts.cohort
ORDER BY cohort

-- question: Where does a usual bootstrap's time go?
-- row: one activity and subject on the critical paths of a cohort, the longest first
-- column activity: as in `critical_path`
-- column subject: the step, the workload, or the image with its latest tag
-- column p50_s: its median in the bootstraps that got to their end, with 0 for one that lacks it
-- column share: its part of the sum of those medians
-- column p95_s: the 95th percentile
-- column recent_p50_s: its median in the recent ones
-- column cluster_count: the bootstraps that have it
-- column step: the step in which it mostly lies
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Where some bootstraps of a cohort have steps or pods, those with neither are left out.
WITH of_clusters AS MATERIALIZED (
    SELECT
        number,
        activity,
        _lasting(activity, subject) AS name,
        max(subject) AS subject,
        fsum(duration_s) AS seconds,
        arg_max(step, (duration_s, step)) AS step,
        bool_or(to_milestone IS NOT NULL) AS has_waits
    FROM _path
    GROUP BY number, activity, name
),

with_waits AS (
    SELECT DISTINCT number FROM of_clusters
    WHERE has_waits
),

finished AS (
    SELECT
        _clusters.*,
        with_waits.number IS NOT NULL AS has_waits
    FROM _clusters
    SEMI JOIN _totals ON _clusters.cluster_id = _totals.cluster_id
    LEFT JOIN with_waits ON _clusters.number = with_waits.number
    QUALIFY has_waits = bool_or(has_waits) OVER (PARTITION BY _clusters.cohort)
),

counted AS (
    SELECT
        number,
        cohort,
        job,
        started_at,
        period = 'recent' AS is_recent,
        count(*) OVER (PARTITION BY cohort) AS all_count,
        -- With `count(*) FILTER`, a window takes time by the square of its rows.
        count(nullif(is_recent, FALSE)) OVER (PARTITION BY cohort) AS recent_count
    FROM finished
),

listed AS (
    SELECT
        own.activity,
        arg_max(own.subject, (counted.started_at, own.subject)) AS subject,
        list_resize(list(own.seconds), min(counted.all_count), 0) AS times,
        list_resize(
            coalesce(list(own.seconds) FILTER (counted.is_recent), []), min(counted.recent_count), 0
        ) AS recent_times,
        count(*) AS cluster_count,
        mode(own.step ORDER BY own.step) AS step,
        min(counted.job) AS job,
        counted.cohort
    FROM of_clusters AS own
    INNER JOIN counted ON own.number = counted.number
    GROUP BY counted.cohort, own.activity, own.name
)

SELECT
    activity,
    subject,
    list_median(times) AS p50_s,
    p50_s / nullif(fsum(p50_s) OVER (PARTITION BY listed.cohort), 0) AS share,
    list_aggregate(times, 'quantile_cont', 0.95) AS p95_s,
    list_median(recent_times) AS recent_p50_s,
    cluster_count,
    step,
    _cohort_job(job) AS job,
    nullif(listed.cohort, '') AS cohort
FROM listed
WHERE greatest(p95_s, recent_p50_s) > 0
ORDER BY cohort ASC, p50_s DESC, activity ASC, subject ASC

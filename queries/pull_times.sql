-- question: How long does each image take to pull, and how often does that fail?
-- row: one image of a cohort, the slowest first
-- column image: as the pod names it
-- column pull_count: the attempts to pull it
-- column failed_count: those that failed
-- column p50_s: the median of those that succeeded
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- column recent_p50_s: the median in the recent clusters
-- column queued_p50_s: the median wait for other pulls, where a log gives it
-- column p50_bytes: the median of `bytes`
-- column error: that of the latest failure
-- column job: the cohort's job
-- column cohort: the cohort
WITH attempts AS (
    SELECT
        pulls.*,
        if(pulls.error IS NULL, pulls.duration_s, NULL) AS seconds,
        _logs.cohort,
        _logs.period
    FROM pulls
    INNER JOIN _logs ON pulls.log_id = _logs.log_id
)

SELECT
    image,
    count(*) AS pull_count,
    count(error) AS failed_count,
    quantile_cont(seconds, 0.5) AS p50_s,
    quantile_cont(seconds, 0.95) AS p95_s,
    max(seconds) AS max_s,
    median(seconds) FILTER (period = 'recent') AS recent_p50_s,
    median(queued_s) AS queued_p50_s,
    median(bytes) FILTER (error IS NULL)::bigint AS p50_bytes,
    arg_max(error, (started_at, error)) AS error,
    _cohort_job(min(job)) AS job,
    nullif(attempts.cohort, '') AS cohort
FROM attempts
GROUP BY attempts.cohort, image
ORDER BY cohort ASC, p50_s DESC, image ASC

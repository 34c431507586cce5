-- question: What are the true percentiles of API latency, by verb and resource?
-- row: one verb on one resource in a cohort, of the audited requests that ended and are not
--   long-running
-- column verb: the API's verb
-- column api_group: NULL for the core group
-- column resource: NULL for paths such as `/readyz`
-- column subresource: such as `status`
-- column request_count: its requests
-- column p50_ms: their median
-- column p95_ms: their 95th percentile
-- column p99_ms: their 99th
-- column max_ms: the longest
-- column error_count: those with a status of 500 or more
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Only clusters with an audit log count, and only what its policy keeps. The server sleeps
--   2 s on purpose in the first creates of a new custom resource.
WITH totals AS (
    SELECT
        _cohort_job(logs.job) AS job,
        logs.cohort,
        requests.verb,
        requests.api_group,
        requests.resource,
        requests.subresource,
        count(*) AS request_count,
        quantile_cont(requests.duration_ms, [0.5, 0.95, 0.99, 1]) AS percentiles,
        count(*) FILTER (requests.status >= 500) AS error_count
    FROM requests
    INNER JOIN component_logs AS logs ON requests.log_id = logs.log_id
    WHERE NOT requests.is_long_running AND requests.duration_ms IS NOT NULL
    GROUP BY ALL
)

SELECT
    * EXCLUDE (job, cohort, percentiles, error_count),
    percentiles[1] AS p50_ms,
    percentiles[2] AS p95_ms,
    percentiles[3] AS p99_ms,
    percentiles[4] AS max_ms,
    error_count,
    job,
    cohort
FROM totals
ORDER BY cohort ASC, p99_ms DESC, verb ASC, api_group ASC, resource ASC, subresource ASC

-- question: Which clients ask most, and which are throttled?
-- row: one `client_name` in a cohort's audit logs
-- column client_name: the product name that starts its user agent
-- column request_count: its requests
-- column cluster_count: the clusters in which it has any; a log with no cluster counts as one
-- column list_count: its lists, which cost most
-- column throttled_count: its requests that got status 429
-- column total_s: the sum of their durations, without long-running requests
-- column peak_per_s: its most requests in one second of one log
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Only clusters with an audit log count, and only what its policy keeps.
WITH seconds AS (
    SELECT
        requests.log_id,
        requests.client_name,
        date_trunc('second', requests.received_at) AS received_at,
        count(*) AS request_count,
        count(*) FILTER (requests.verb = 'list') AS list_count,
        count(*) FILTER (requests.status = 429) AS throttled_count,
        fsum(requests.duration_ms) FILTER (NOT requests.is_long_running) AS total_ms
    FROM requests
    GROUP BY ALL
)

SELECT
    seconds.client_name,
    sum(seconds.request_count)::BIGINT AS request_count,
    count(DISTINCT coalesce(logs.cluster_id, logs.log_id)) AS cluster_count,
    sum(seconds.list_count)::BIGINT AS list_count,
    sum(seconds.throttled_count)::BIGINT AS throttled_count,
    round(fsum(seconds.total_ms) / 1000, 6) AS total_s,
    max(seconds.request_count) AS peak_per_s,
    _cohort_job(logs.job) AS job,
    logs.cohort
FROM seconds
INNER JOIN component_logs AS logs ON seconds.log_id = logs.log_id
GROUP BY ALL
ORDER BY logs.cohort ASC, request_count DESC, seconds.client_name ASC

-- question: Which resources, verbs or clients have the slow requests?
-- row: one resource, verb, client or namespace in a cohort
-- param by resource|verb|client|namespace = resource: what to group by
-- column name: the resource, verb, client or namespace
-- column slow_request_count: its slow requests
-- column run_count: the runs that have any
-- column total_ms: their sum
-- column p50_ms: their median
-- column p95_ms: their 95th percentile
-- column max_ms: the longest
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: The server traces only requests above its threshold, so this is not API latency.
SELECT
    CASE $by
        WHEN 'resource' THEN traces.resource
        WHEN 'verb' THEN traces.verb
        WHEN 'client' THEN traces.client_name
        ELSE traces.namespace
    END AS name,
    count(*) AS slow_request_count,
    count(DISTINCT traces.run_id) AS run_count,
    fsum(traces.duration_ms) AS total_ms,
    quantile_cont(traces.duration_ms, 0.5) AS p50_ms,
    quantile_cont(traces.duration_ms, 0.95) AS p95_ms,
    max(traces.duration_ms) AS max_ms,
    _cohort_job(runs.job) AS job,
    runs.cohort
FROM traces
INNER JOIN runs ON traces.run_id = runs.run_id
WHERE traces.is_request AND NOT traces.is_long_running
GROUP BY ALL
ORDER BY runs.cohort ASC, slow_request_count DESC, name ASC

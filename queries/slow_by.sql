-- question: Which resources, verbs or clients have the slow requests?
-- row: one resource, verb, client or namespace
-- param by resource|verb|client|namespace = resource: what to group by
-- column name: the resource, verb, client or namespace
-- column slow_request_count: its slow requests
-- column run_count: the runs that have any
-- column total_ms: their sum
-- column p50_ms: their median
-- column p95_ms: their 95th percentile
-- column max_ms: the longest
-- caveat: The server traces only requests above its threshold, so this is not API latency.
-- uses: traces
SELECT
    CASE $by
        WHEN 'resource' THEN resource
        WHEN 'verb' THEN verb
        WHEN 'client' THEN client_name
        ELSE namespace
    END AS name,
    count(*) AS slow_request_count,
    count(DISTINCT run_id) AS run_count,
    fsum(duration_ms) AS total_ms,
    quantile_cont(duration_ms, 0.5) AS p50_ms,
    quantile_cont(duration_ms, 0.95) AS p95_ms,
    max(duration_ms) AS max_ms
FROM traces
WHERE is_request
GROUP BY ALL
ORDER BY slow_request_count DESC, name ASC

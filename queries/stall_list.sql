-- question: Which requests were held and released together?
-- row: one stall: two or more slow requests of a run, each ending within 10 ms of the last
-- column run_id: its run
-- column run_name: that run's name
-- column host: that run's host
-- column released_at: when the first request ended
-- column elapsed_s: the same, from the start of the run
-- column trace_count: how many requests were held
-- column longest_ms: the longest of them
-- column resources: what they were about
-- column clients: who sent them
-- column job: its job
-- column cohort: its cohort
-- caveat: Requests end together after a slow disk, a frozen etcd or a paused server alike. The
--   view `delays` tells them apart, where the logs can.
WITH held AS (
    SELECT
        run_id,
        released_at,
        count(*) AS trace_count,
        max(duration_ms) AS longest_ms,
        array_to_string(list_sort(list(DISTINCT resource)), ', ') AS resources,
        array_to_string(list_sort(list(DISTINCT client_name)), ', ') AS clients
    FROM held_requests
    GROUP BY run_id, released_at
)

SELECT
    runs.run_id,
    runs.run_name,
    runs.host,
    held.released_at,
    _elapsed_s(runs.started_at, held.released_at) AS elapsed_s,
    held.trace_count,
    held.longest_ms,
    nullif(held.resources, '') AS resources,
    nullif(held.clients, '') AS clients,
    runs.job,
    runs.cohort
FROM held
INNER JOIN runs ON held.run_id = runs.run_id
ORDER BY held.released_at, runs.run_id

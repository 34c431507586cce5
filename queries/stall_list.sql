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
-- caveat: Requests that end together usually waited for the same write to etcd's disk.
WITH held AS (
    SELECT
        run_id,
        released_at,
        count(*) AS trace_count,
        max(duration_ms) AS longest_ms,
        string_agg(resource, chr(0)) AS resources,
        string_agg(client_name, chr(0)) AS clients
    FROM held_requests
    GROUP BY run_id, released_at
),

-- Sorting names is slow, and most stalls have the same ones.
spellings AS (
    SELECT resources AS names FROM held
    UNION
    SELECT clients AS names FROM held
),

sorted AS (
    SELECT
        names,
        array_to_string(list_sort(list_distinct(string_split(names, chr(0)))), ', ') AS tidy
    FROM spellings
)

SELECT
    runs.run_id,
    runs.run_name,
    runs.host,
    held.released_at,
    (epoch_us(held.released_at) - epoch_us(runs.started_at)) / 1e6 AS elapsed_s,
    held.trace_count,
    held.longest_ms,
    resources.tidy AS resources,
    clients.tidy AS clients
FROM held
INNER JOIN runs ON held.run_id = runs.run_id
LEFT JOIN sorted AS resources ON held.resources = resources.names
LEFT JOIN sorted AS clients ON held.clients = clients.names
ORDER BY held.released_at, runs.run_id

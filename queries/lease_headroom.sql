-- question: How close did leader election come to its deadline?
-- row: one client with slow requests on Leases
-- param deadline_s DOUBLE = 10: the renew deadline; 10 s in client-go, less in kube-vip
-- column client_name: who sent the requests
-- column slow_request_count: its slow requests on Leases
-- column run_count: the runs that have any
-- column worst_ms: the longest
-- column deadline_s: the deadline
-- column headroom_s: the deadline less the longest request; negative if it was passed
-- column url: the path of the longest request
-- column run_id: its run
-- column run_name: that run's name
-- caveat: A renewal can take two requests, so real headroom is less. Node heartbeats are
--   Leases too.
-- uses: _runs, traces, _split
-- pools
WITH clients AS (
    SELECT
        _split(_runs.cohort) AS split,
        traces.client_name,
        count(*) AS slow_request_count,
        count(DISTINCT traces.run_id) AS run_count,
        max({ 'duration_ms': traces.duration_ms, 'run_id': traces.run_id, 'url': traces.url })
            AS worst
    FROM traces
    INNER JOIN _runs ON traces.run_id = _runs.run_id
    -- By resource, because not every elector's user agent says `leader-election`.
    WHERE traces.is_request AND traces.resource = 'leases' AND traces.duration_ms IS NOT NULL
    GROUP BY split, traces.client_name
)

SELECT
    clients.client_name,
    clients.slow_request_count,
    clients.run_count,
    clients.worst['duration_ms'] AS worst_ms,
    $deadline_s AS deadline_s,
    $deadline_s - clients.worst['duration_ms'] / 1000 AS headroom_s,
    clients.worst['url'] AS url,
    _runs.run_id,
    _runs.run_name,
    clients.split AS cohort
FROM clients
INNER JOIN _runs ON clients.worst['run_id'] = _runs.run_id
ORDER BY clients.split ASC, worst_ms DESC, clients.client_name ASC

-- question: How close did leader election come to its deadline?
-- row: one client of a cohort with slow requests on Leases, or that lost its lease
-- param deadline_s DOUBLE = 10: the renew deadline; 10 s in client-go, less in kube-vip
-- column client_name: who sent the requests
-- column slow_request_count: its slow requests on Leases
-- column run_count: the runs that have any
-- column worst_ms: the longest
-- column deadline_s: the deadline
-- column headroom_s: the deadline less `longest_wait_ms`; 0 or negative if it was reached, or if
--   the lease was lost
-- column url: the Lease of that wait
-- column run_id: its run
-- column run_name: that run's name
-- column longest_wait_ms: its longest string of slow requests on one Lease, each sent as the last
--   ended. A renewal that times out is tried again, within the same deadline.
-- column lost_count: how often its own log says that it lost the lease
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Time that a request spends before a paused server reads it is not seen. Node heartbeats
--   are Leases too. `leader_elections` needs no traces.
WITH slow AS (
    SELECT
        *,
        hash(run_id, client_ip, user_agent, url) AS holder,  -- sorts faster than four texts
        -- A renewal that has succeeded is followed by a pause of 2 s.
        started_at <= lag(ts) OVER (PARTITION BY holder ORDER BY started_at, seq)
        + INTERVAL 500 MILLISECOND AS is_retry
    FROM traces
    -- By resource, because not every elector's user agent says `leader-election`.
    WHERE is_request AND resource = 'leases' AND duration_ms IS NOT NULL
),

waited AS (
    SELECT
        *,
        max(if(is_retry, NULL, started_at))
            OVER (PARTITION BY holder ORDER BY started_at, seq) AS began_at,
        if(is_retry, _elapsed_s(began_at, ts) * 1000, duration_ms) AS wait_ms
    FROM slow
),

clients AS (
    SELECT
        runs.cohort,
        min(runs.job) AS job,
        waited.client_name,
        count(*) AS slow_request_count,
        count(DISTINCT waited.run_id) AS run_count,
        max(waited.duration_ms) AS worst_ms,
        max({ 'wait_ms': waited.wait_ms, 'run_id': waited.run_id, 'url': waited.url }) AS worst
    FROM waited
    INNER JOIN runs ON waited.run_id = runs.run_id
    GROUP BY runs.cohort, waited.client_name
),

losses AS (
    SELECT
        cohort,
        min(job) AS job,
        component AS client_name,
        count(*) AS lost_count,
        arg_max(cluster_id, lost_at) AS cluster_id
    FROM _elections
    WHERE lost_at IS NOT NULL
    GROUP BY ALL
)

SELECT
    coalesce(clients.client_name, losses.client_name) AS client_name,
    coalesce(clients.slow_request_count, 0) AS slow_request_count,
    coalesce(clients.run_count, 0) AS run_count,
    clients.worst_ms,
    $deadline_s AS deadline_s,
    least($deadline_s - clients.worst['wait_ms'] / 1000, if(losses.lost_count > 0, 0, NULL))
        AS headroom_s,
    clients.worst['url'] AS url,
    runs.run_id,
    runs.run_name,
    clients.worst['wait_ms'] AS longest_wait_ms,
    coalesce(losses.lost_count, 0) AS lost_count,
    _cohort_job(coalesce(clients.job, losses.job)) AS job,
    coalesce(clients.cohort, losses.cohort) AS cohort
FROM clients
FULL JOIN losses
    ON
        coalesce(clients.cohort, '') = coalesce(losses.cohort, '')
        AND clients.client_name = losses.client_name
LEFT JOIN runs ON coalesce(clients.worst['run_id'], losses.cluster_id) = runs.run_id
ORDER BY cohort, headroom_s, client_name

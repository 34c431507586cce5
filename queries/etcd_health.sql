-- question: How did etcd do: its slow syncs, slow applies and elections?
-- row: one etcd member of one cluster, the slowest first. A log with no cluster has its own row.
-- column cluster_id: the cluster
-- column host: the member's name
-- column version: its version
-- column started_at: when it first logged
-- column start_count: its processes
-- column slow_sync_count: its syncs of the write-ahead log that took over 1 s
-- column worst_sync_ms: the longest
-- column slow_apply_count: its reads and writes that took over 100 ms
-- column worst_apply_ms: the longest
-- column election_count: the leaders that it saw elected after its cluster's first
-- column late_heartbeat_count: the heartbeats that it sent late as the leader
-- column path: its latest log
-- column cohort: its cluster's cohort
-- column job: its job
-- caveat: etcd samples what it repeats, so these are lower bounds. A frozen etcd logs nothing.
WITH members AS (
    SELECT
        *,
        coalesce(host, max(host) OVER (PARTITION BY cluster_id, parse_dirpath(path))) AS member
    FROM component_logs
    WHERE component = 'etcd'
),

totals AS (
    SELECT
        members.cluster_id,
        if(members.cluster_id IS NULL, members.host, members.member) AS host,
        arg_max(members.version, members.started_at) AS version,
        min(members.started_at) AS started_at,
        count(DISTINCT members.log_id) AS start_count,
        count(*) FILTER (stored.kind = 'slow_sync') AS slow_sync_count,
        max(stored.duration_ms) FILTER (stored.kind = 'slow_sync') AS worst_sync_ms,
        count(*) FILTER (stored.kind = 'slow_apply') AS slow_apply_count,
        max(stored.duration_ms) FILTER (stored.kind = 'slow_apply') AS worst_apply_ms,
        -- Only a new cluster elects at term 2.
        count(DISTINCT stored.subject)
        FILTER (stored.kind = 'leader_elected' AND stored.subject != '2') AS election_count,
        count(*) FILTER (stored.kind = 'late_heartbeat') AS late_heartbeat_count,
        arg_max(members.path, (members.started_at, members.path)) AS path,
        min(members.cohort) AS cohort,
        min(members.job) AS job,
        coalesce(members.cluster_id, members.log_id) AS place
    FROM stored_component_events AS stored
    INNER JOIN members ON stored.log_id = members.log_id
    GROUP BY ALL
)

SELECT * EXCLUDE (place) FROM totals
ORDER BY
    slow_sync_count DESC, slow_apply_count DESC, election_count DESC, started_at ASC, place ASC,
    host ASC

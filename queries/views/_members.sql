-- row: a run of a chosen cluster, whether the run itself is chosen or not
-- column run_id: the run
-- column cluster_id: its cluster
-- column node: its host or, if that is unknown, its pod
-- column started_at: when it started
-- column ended_at: the time of its latest record
-- column start_kind: how it started
-- column end_kind: how it ended
-- column is_failed_start: it never got as far as the priority classes, and died or was replaced
-- column is_server: it is neither a failed start nor a fragment
-- uses: _memberships, _runs
-- cached
SELECT
    members.*,
    members.start_kind = 'unknown' AND (
        members.end_kind = 'fatal'
        OR members.started_at < max(if(members.start_kind = 'fragment', NULL, members.started_at))
            OVER (PARTITION BY members.cluster_id, members.node)
    ) AS is_failed_start,
    NOT is_failed_start AND members.start_kind != 'fragment' AS is_server
FROM _memberships AS members
SEMI JOIN _runs ON members.cluster_id = _runs.run_id

-- row: a slow request, a failed call of a webhook or a warning of etcd, in a given cluster
-- param cluster_ids VARCHAR[]: the clusters
-- column cluster_id: the cluster
-- column what: `request`, `webhook` or `etcd`
-- column from_s: when it began, in seconds from the start of the cluster
-- column to_s: when it ended
-- column detail: the request, the webhook and why it failed, or etcd's message
-- uses: _clusters, _logs, _members, stored_component_events, webhook_failures, _elapsed_s,
--   _shortened, _slow_requests_of
WITH own_runs AS MATERIALIZED (
    SELECT * FROM _members
    WHERE list_contains($cluster_ids, cluster_id)
),

troubles AS (
    SELECT
        run_id,
        'request' AS what,
        ts,
        duration_ms,
        detail
    FROM _slow_requests_of('own_runs')
    UNION ALL BY NAME
    SELECT
        run_id,
        'webhook' AS what,
        ts,
        format('{} {}: {}', webhook, replace(outcome, '_', ' '), cause) AS detail
    FROM webhook_failures
    UNION ALL BY NAME
    SELECT
        _logs.cluster_id AS run_id,
        'etcd' AS what,
        stored.ts + _logs.shift AS ts,
        stored.duration_ms,
        CASE stored.kind
            WHEN 'slow_sync' THEN 'a slow sync of its disk'
            WHEN 'slow_apply' THEN 'a slow request' || coalesce(' for ' || stored.subject, '')
            ELSE _shortened(stored.message)
        END AS detail
    FROM stored_component_events AS stored
    INNER JOIN _logs ON stored.log_id = _logs.log_id
    WHERE
        _logs.component = 'etcd' AND list_contains($cluster_ids, _logs.cluster_id)
        AND stored.severity != 'info' AND stored.ts IS NOT NULL
)

SELECT
    own_runs.cluster_id,
    troubles.what,
    _elapsed_s(_clusters.started_at, troubles.ts) - coalesce(troubles.duration_ms, 0) / 1000
        AS from_s,
    _elapsed_s(_clusters.started_at, troubles.ts) AS to_s,
    troubles.detail
FROM troubles
INNER JOIN own_runs ON troubles.run_id = own_runs.run_id
INNER JOIN _clusters ON own_runs.cluster_id = _clusters.run_id
WHERE to_s >= 0
ORDER BY own_runs.cluster_id, troubles.what, from_s, to_s, troubles.detail

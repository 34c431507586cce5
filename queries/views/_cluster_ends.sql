-- row: a cluster, and for how long anything shows its API servers
-- column run_id: the cluster
-- column started_at: when it started
-- column ended_at: the latest record of its runs and its audit logs. An idle server is silent.
-- uses: _clusters, _logs, _after
WITH audits AS (
    SELECT
        cluster_id,
        max(ended_at + shift) AS ended_at
    FROM _logs
    WHERE component = 'audit'
    GROUP BY cluster_id
)

SELECT
    _clusters.run_id,
    _clusters.started_at,
    greatest(_after(_clusters.started_at, 1000 * _clusters.logged_s), audits.ended_at) AS ended_at
FROM _clusters
LEFT JOIN audits ON _clusters.run_id = audits.cluster_id

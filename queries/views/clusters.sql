-- row: the runs that share one etcd: the first server, further nodes, restarts and failed starts
-- column cluster_id: the run that bootstrapped it, else its first run
-- column build_id: its build
-- column started_at: when that run started
-- column node_count: its control-plane nodes that came up, by their logs or by the others' lists of
--   endpoints; at least 1
-- column restart_count: how often a node's server came up again
-- column failed_start_count: its runs that died, or were replaced, before they had come up
-- column total_s: from `started_at` to the milestone `done` of `bootlake.toml`, else to the last
--   of its cohort's chain; NULL if it did not get there
-- column cohort: the clusters that it is compared with
-- uses: _clusters, _node_milestones, _totals
WITH listed AS (
    SELECT
        cluster_id,
        max(node_number) AS node_count
    FROM _node_milestones
    GROUP BY cluster_id
)

SELECT
    _clusters.run_id AS cluster_id,
    _clusters.build_id,
    _clusters.started_at,
    greatest(_clusters.node_count, listed.node_count, 1) AS node_count,
    _clusters.restart_count,
    _clusters.failed_start_count,
    _totals.total_s,
    nullif(_clusters.cohort, '') AS cohort
FROM _clusters
LEFT JOIN listed ON _clusters.run_id = listed.cluster_id
LEFT JOIN _totals ON _clusters.run_id = _totals.run_id

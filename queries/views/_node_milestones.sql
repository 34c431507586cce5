-- row: the moment at which a bootstrap got its second node, its third, and so on
-- column cluster_id: the cluster
-- column node_number: 2 for the second
-- column run_id: the run whose log shows it
-- column seq: the event in which that node serves or, if its log is not there, is first listed
-- column ts: the time of that event
-- uses: _clusters, _members, stored_endpoints, stored_milestones
-- cached
WITH servers AS MATERIALIZED (
    SELECT
        _members.*,
        _clusters.run_count
    FROM _members
    INNER JOIN _clusters ON _members.cluster_id = _clusters.run_id
    WHERE _members.is_server AND _clusters.is_bootstrap
),

further_nodes AS (
    SELECT
        servers.cluster_id,
        min({ 'ts': stored.ts, 'run_id': stored.run_id, 'seq': stored.seq }) AS event
    FROM stored_milestones AS stored
    INNER JOIN servers ON stored.run_id = servers.run_id
    WHERE stored.milestone = 'serving' AND servers.run_count > 1
    GROUP BY servers.cluster_id, servers.node
    HAVING NOT bool_or(servers.run_id = servers.cluster_id)
),

candidates AS (
    SELECT
        cluster_id,
        1 + row_number() OVER (PARTITION BY cluster_id ORDER BY event) AS node_number,
        FALSE AS is_hearsay,
        event
    FROM further_nodes
    UNION ALL
    SELECT
        servers.cluster_id,
        unnest(range(2, len(string_split(stored.addresses, ' ')) + 1)) AS node_number,
        TRUE AS is_hearsay,
        { 'ts': stored.ts, 'run_id': stored.run_id, 'seq': stored.seq } AS event
    FROM stored_endpoints AS stored
    INNER JOIN servers ON stored.run_id = servers.run_id
),

best AS (
    SELECT
        cluster_id,
        node_number,
        arg_min(event, (is_hearsay, event)) AS event
    FROM candidates
    GROUP BY cluster_id, node_number
)

SELECT
    cluster_id,
    node_number,
    event['run_id'] AS run_id,
    event['seq'] AS seq,
    event['ts'] AS ts
FROM best

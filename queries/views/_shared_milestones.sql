-- row: a milestone of a bootstrap that has several runs, or one that is a further node
-- column cluster_id: the cluster
-- column milestone: its name
-- column run_id: the run that logged it first
-- column seq: its event
-- column ts: the time of that event
-- uses: _clusters, _members, _node_milestones, _run_milestones
-- cached
WITH members AS (
    SELECT
        _members.run_id,
        _members.cluster_id,
        _clusters.started_at
    FROM _members
    INNER JOIN _clusters ON _members.cluster_id = _clusters.run_id
    WHERE _clusters.is_bootstrap AND _clusters.run_count > 1
),

firsts AS (
    SELECT
        members.cluster_id,
        reached.milestone,
        min({
            'ts': reached.ts, 'is_other': reached.run_id != members.cluster_id,
            'run_id': reached.run_id, 'seq': reached.seq
        }) AS event
    FROM _run_milestones AS reached
    INNER JOIN members ON reached.run_id = members.run_id
    -- A failed start can have listened before the bootstrap began.
    WHERE reached.ts >= members.started_at OR reached.run_id = members.cluster_id
    GROUP BY members.cluster_id, reached.milestone
)

SELECT
    cluster_id,
    milestone,
    event['run_id'] AS run_id,
    event['seq'] AS seq,
    event['ts'] AS ts
FROM firsts
UNION ALL
SELECT
    cluster_id,
    'node:' || node_number AS milestone,
    run_id,
    seq,
    ts
FROM _node_milestones

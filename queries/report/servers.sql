-- row: a run of a cluster that has one of the given runs, in order
-- param run_ids VARCHAR[]: the runs
-- column cluster_id: the cluster
-- column run_id: the run
-- column title: its job, build and node
-- column node: what people call its node
-- column version: its version
-- column started_at: when it started
-- column from_s: the same, in seconds from the start of the cluster
-- column to_s: its last record
-- column last_words: what it ended with, if it ended fatally
-- column traces_logged: whether it could log slow requests
-- column components: the other logs of its cluster
-- uses: _clusters, _end_causes, _logs, _members, stored_runs, _elapsed_s, _node_name, _run_title
WITH shown AS (
    SELECT DISTINCT cluster_id
    FROM _members
    WHERE list_contains($run_ids, run_id)
),

own AS MATERIALIZED (
    SELECT
        _members.run_id,
        _members.cluster_id,
        _clusters.started_at AS start
    FROM _members
    SEMI JOIN shown ON _members.cluster_id = shown.cluster_id
    INNER JOIN _clusters ON _members.cluster_id = _clusters.run_id
),

others AS (
    SELECT
        cluster_id,
        list(DISTINCT component) AS components
    FROM _logs
    GROUP BY cluster_id
)

SELECT
    own.cluster_id,
    stored_runs.run_id,
    _run_title(stored_runs) AS title, -- noqa: RF02
    _node_name(stored_runs) AS node, -- noqa: RF02
    stored_runs.version,
    stored_runs.started_at,
    _elapsed_s(own.start, stored_runs.started_at) AS from_s,
    _elapsed_s(own.start, stored_runs.ended_at) AS to_s,
    _end_causes.last_words,
    stored_runs.traces_logged,
    coalesce(others.components, []) AS components
FROM stored_runs
INNER JOIN own ON stored_runs.run_id = own.run_id
LEFT JOIN _end_causes ON stored_runs.run_id = _end_causes.run_id
LEFT JOIN others ON own.cluster_id = others.cluster_id
ORDER BY own.cluster_id, stored_runs.started_at, stored_runs.run_id

-- What the report shows besides the findings and the canned queries.

-- row: a cohort that has a shown run or build, or a history
-- column guessed_year_count: its runs whose year rests on a file's modification time
CREATE VIEW _report_cohorts AS
WITH both_kinds AS (
    SELECT
        cohort,
        started_at,
        year_from,
        is_shown AS is_run,
        FALSE AS is_build
    FROM _runs
    UNION ALL BY NAME
    SELECT
        cohort,
        FALSE AS is_run,
        is_shown AS is_build
    FROM _builds
    WHERE is_shown OR period = 'recent'
)

SELECT
    cohort,
    count(*) FILTER (is_run) AS run_count,
    min(started_at) FILTER (is_run) AS first_run_at,
    max(started_at) AS newest_run_at,
    count(*) FILTER (is_run AND year_from = 'mtime') AS guessed_year_count,
    count(*) FILTER (is_build) AS build_count
FROM both_kinds
GROUP BY cohort
ORDER BY cohort;

-- row: a recent cluster in which a server ended fatally, or whose build failed; the latest first
-- column has_failed: whether its build failed
-- column title: the job, build and node of its latest server that ended fatally
CREATE VIEW _recent_failures AS
WITH deaths AS (
    SELECT
        _runs.cluster_id,
        _run_title(_runs) AS title,
        _runs.started_at,
        _runs.run_id,
        _crashes.last_words
    FROM _runs
    INNER JOIN _crashes ON _runs.run_id = _crashes.run_id
    WHERE _runs.period = 'recent'
    QUALIFY row_number() OVER (
        PARTITION BY _runs.cluster_id ORDER BY _runs.ended_at DESC, _runs.run_id ASC
    ) = 1
)

SELECT
    _clusters.cohort,
    _clusters.cluster_id AS id,
    _clusters.build_id,
    coalesce(_builds.outcome = 'failed' AND _builds.period = 'recent', FALSE) AS has_failed,
    deaths.title,
    deaths.started_at,
    deaths.run_id,
    deaths.last_words,
    _builds.url
FROM _clusters
LEFT JOIN _builds ON _clusters.build_id = _builds.build_id
LEFT JOIN deaths ON _clusters.cluster_id = deaths.cluster_id
WHERE has_failed OR deaths.run_id IS NOT NULL
ORDER BY _clusters.started_at DESC, _clusters.cluster_id ASC;

-- row: a cohort's slow requests, as its API servers traced them
-- column traced_run_count: its runs that could log them
-- column run_count: those that have any
CREATE VIEW _slow_totals AS
WITH per_run AS (
    SELECT
        run_id,
        count(*) AS request_count,
        max(duration_ms) AS longest_ms
    FROM traces
    WHERE is_request AND NOT is_long_running
    GROUP BY run_id
)

SELECT
    _runs.cohort,
    count(*) FILTER (_runs.traces_logged OR per_run.run_id IS NOT NULL) AS traced_run_count,
    count(per_run.run_id) AS run_count,
    coalesce(sum(per_run.request_count), 0) AS request_count,
    max(per_run.longest_ms) AS longest_ms
FROM _runs
LEFT JOIN per_run ON _runs.run_id = per_run.run_id
WHERE _runs.is_shown
GROUP BY _runs.cohort;

-- The runs of the clusters that have one of these runs, in order. `from_s` and `to_s` count from
-- the start of the cluster, and `components` are its other logs.
CREATE MACRO _servers(run_ids) AS TABLE
    WITH named AS (
        SELECT cluster_id FROM stored_runs
        WHERE list_contains(run_ids, run_id)
    ),

    others AS (
        SELECT
            cluster_id,
            list(DISTINCT component) AS components
        FROM _logs
        GROUP BY cluster_id
    )

    SELECT
        _members.cluster_id,
        _members.run_id,
        _run_title(_members) AS title,
        _node_name(_members) AS node,
        _members.version,
        _members.started_at,
        _elapsed_s(_clusters.started_at, _members.started_at) AS from_s,
        _elapsed_s(_clusters.started_at, _members.ended_at) AS to_s,
        _crashes.last_words,
        _members.traces_logged,
        coalesce(others.components, []) AS components
    FROM _members
    SEMI JOIN named ON _members.cluster_id = named.cluster_id
    INNER JOIN _clusters ON _members.cluster_id = _clusters.cluster_id
    LEFT JOIN _crashes ON _members.run_id = _crashes.run_id
    LEFT JOIN others ON _members.cluster_id = others.cluster_id
    ORDER BY _members.cluster_id, _members.started_at, _members.run_id;

-- The slow requests, failed calls of webhooks and warnings of etcd in these clusters, with their
-- times from the start of the cluster.
-- reads: history
CREATE MACRO _troubles(cluster_ids) AS TABLE
    WITH own_runs AS MATERIALIZED (
        SELECT * FROM _members
        WHERE list_contains(cluster_ids, cluster_id)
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
        FROM _webhook_failures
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
            _logs.component = 'etcd' AND list_contains(cluster_ids, _logs.cluster_id)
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
    INNER JOIN _clusters ON own_runs.cluster_id = _clusters.cluster_id
    WHERE to_s >= 0
    ORDER BY own_runs.cluster_id, troubles.what, from_s, to_s, troubles.detail;

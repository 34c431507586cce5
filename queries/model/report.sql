-- What the report shows besides the findings and the canned queries.

-- row: a cohort that has a shown run or build, or a history
-- column guessed_year_count: its clusters whose year rests on a file's modification time
CREATE VIEW _report_cohorts AS
WITH both_kinds AS (
    SELECT
        cohort,
        started_at,
        year_from,
        is_shown AND run_id = cluster_id AS is_cluster,
        FALSE AS is_build
    FROM _runs
    UNION ALL BY NAME
    SELECT
        cohort,
        FALSE AS is_cluster,
        is_shown AS is_build
    FROM _builds
    WHERE is_shown OR period = 'recent'
)

SELECT
    cohort,
    count(*) FILTER (is_cluster) AS cluster_count,
    min(started_at) FILTER (is_cluster) AS first_run_at,
    max(started_at) AS newest_run_at,
    count(*) FILTER (is_cluster AND year_from = 'mtime') AS guessed_year_count,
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

-- row: one of a cohort's ten latest clusters that are shown, the latest first
CREATE VIEW _latest_clusters AS
SELECT
    _clusters.cohort,
    _clusters.cluster_id,
    _totals.total_s
FROM _clusters
LEFT JOIN _totals ON _clusters.cluster_id = _totals.cluster_id
WHERE _clusters.is_shown
QUALIFY
    row_number() OVER (
        PARTITION BY _clusters.cohort ORDER BY _clusters.started_at DESC, _clusters.cluster_id ASC
    ) <= 10
ORDER BY _clusters.started_at DESC, _clusters.cluster_id ASC;

-- row: a cohort's slow requests, as its API servers traced them
-- column traced_count: its clusters that could log them
-- column cluster_count: those that have any
CREATE VIEW _slow_totals AS
SELECT
    _runs.cohort,
    count(DISTINCT _runs.cluster_id) FILTER (_runs.traces_logged OR per_run.run_id IS NOT NULL)
        AS traced_count,
    count(DISTINCT _runs.cluster_id) FILTER (per_run.run_id IS NOT NULL) AS cluster_count,
    coalesce(sum(per_run.request_count), 0) AS request_count,
    coalesce(sum(per_run.stall_count), 0) AS stall_count,
    max(per_run.longest_ms) AS longest_ms
FROM _runs
LEFT JOIN _slow_counts AS per_run ON _runs.run_id = per_run.run_id
WHERE _runs.is_shown
GROUP BY _runs.cohort;

-- These builds, as the report names them. `name` is one that `show` takes.
CREATE MACRO _builds_named(build_ids) AS TABLE
    SELECT
        build_id,
        _build_title(job, build) AS title,
        if(
            regexp_full_match(title, '\w[\w.-]*, [\w.-]+'), replace(title, ', ', '/'), build_id
        ) AS name,
        started_at
    FROM stored_builds
    WHERE list_contains(build_ids, build_id);

-- The way down in the examples of findings: the step, the pod and the image, each with its file and
-- line. The JSON has a row for each finding.
-- reads: history
CREATE MACRO _ways_down(json_rows) AS TABLE
    WITH asked AS MATERIALIZED (
        SELECT unnest(from_json(json_rows, '[{
            "finding_id": "VARCHAR", "cluster_id": "VARCHAR", "build_id": "VARCHAR",
            "step": "VARCHAR", "cause": "VARCHAR", "culprit": "VARCHAR"
        }]'), recursive := TRUE)
    ),

    of_cause AS (
        SELECT
            asked.finding_id,
            stored.*,
            _elapsed_s(stored.from_ts, stored.to_ts) AS seconds,
            -- A step's edges cut a wait, and a pod that queues behind another has only a part.
            fsum(seconds) OVER (PARTITION BY asked.finding_id, stored.goal) AS whole_s
        FROM stored_waits AS stored
        INNER JOIN asked ON stored.cluster_id = asked.cluster_id AND stored.activity = asked.cause
        WHERE
            stored.activity != 'step'
            AND _lasting(stored.activity, stored.subject) = _lasting(asked.cause, asked.culprit)
    ),

    own_waits AS MATERIALIZED (
        SELECT * FROM of_cause
        QUALIFY row_number() OVER (
            PARTITION BY finding_id
            ORDER BY pod IS NULL ASC, whole_s DESC, seconds DESC, goal ASC, from_ts ASC
        ) = 1
    ),

    levels AS (
        SELECT
            asked.finding_id,
            'step' AS level,
            asked.step AS name,
            stored.duration_s AS seconds,
            stored.outcome,
            stored.source_id,
            stored.line_number
        FROM stored_steps AS stored
        INNER JOIN asked
            ON
                coalesce(stored.build_id, stored.cluster_id)
                = coalesce(asked.build_id, asked.cluster_id)
                AND _step_title(stored) = asked.step
        QUALIFY
            row_number() OVER (
                PARTITION BY asked.finding_id
                ORDER BY stored.outcome = 'failed' DESC, stored.duration_s DESC, stored.step ASC
            ) = 1
        UNION ALL BY NAME
        SELECT
            own_waits.finding_id,
            'pod' AS level,
            own_waits.pod AS name,
            _elapsed_s(stored.created_at, stored.ready_at) AS seconds,
            stored.reason AS outcome,
            coalesce(stored.source_id, own_waits.source_id) AS source_id,
            if(stored.source_id IS NULL, own_waits.line_number, stored.line_number) AS line_number
        FROM stored_pods AS stored
        RIGHT JOIN own_waits
            ON
                stored.cluster_id = own_waits.cluster_id
                AND stored.namespace || '/' || stored.name = own_waits.pod
        WHERE own_waits.pod IS NOT NULL
        UNION ALL BY NAME
        SELECT
            finding_id,
            'image' AS level,
            subject AS name,
            whole_s AS seconds,
            error AS outcome,
            source_id,
            line_number
        FROM own_waits
        WHERE activity = 'image_pull'
    )

    SELECT
        levels.*,
        stored_sources.path
    FROM stored_sources
    RIGHT JOIN levels ON stored_sources.source_id = levels.source_id
    ORDER BY levels.finding_id, list_position(['step', 'pod', 'image'], levels.level);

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

-- The slow requests, stalls, failed calls of webhooks, warnings of etcd and addresses of Services
-- in these clusters, with their times from the start of the cluster.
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
            'stall' AS what,
            released_at AS ts,
            longest_ms AS duration_ms,
            trace_count || ' requests were held, and then ended together' AS detail
        FROM stalls
        UNION ALL BY NAME
        SELECT
            run_id,
            'address' AS what,
            ts,
            format('{}/{} got {}', namespace, service, ip) AS detail
        FROM stored_allocations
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

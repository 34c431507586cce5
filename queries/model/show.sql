-- What `show` and `diff` print. For them, the runs that the user has named are the shown ones.

-- For the runs in the table named `shown`, what the timeline has besides the server's messages:
-- single slow requests, and what etcd and the controllers did. Of what is slow, it keeps the 20
-- longest of each kind.
CREATE MACRO _beside(shown) AS TABLE
    WITH own_runs AS MATERIALIZED (
        SELECT
            run_id,
            started_at
        FROM query_table(shown)
    ),

    happenings AS (
        SELECT
            slow.*,
            'request' AS what
        FROM _slow_requests_of('own_runs') AS slow
        ANTI JOIN held_requests
            ON slow.run_id = held_requests.run_id AND slow.seq = held_requests.seq
        UNION ALL BY NAME
        SELECT
            _logs.cluster_id AS run_id,
            stored.ts + _logs.shift AS ts,
            if(stored.kind = 'other', stored.severity, stored.kind) AS what,
            stored.duration_ms,
            CASE stored.kind
                WHEN 'version' THEN stored.subject
                WHEN 'slow_sync' THEN 'a sync of its disk'
                WHEN 'slow_apply' THEN coalesce(stored.subject, 'a request')
                WHEN 'leader_elected' THEN 'at term ' || stored.subject
                ELSE coalesce(stored.subject, concat_ws(
                    ': ', _shortened(stored.message), _quoted(stored.attrs['error'])
                ))
            END AS detail,
            _logs.component
        FROM stored_component_events AS stored
        INNER JOIN _logs ON stored.log_id = _logs.log_id
        SEMI JOIN own_runs ON _logs.cluster_id = own_runs.run_id
        WHERE
            stored.severity = 'fatal' OR stored.kind IN (
                'version', 'slow_sync', 'slow_apply', 'leader_elected', 'leader_lost',
                'lease_acquired', 'renewal_failed', 'lease_lost'
            )
    ),

    ranked AS (
        SELECT
            *,
            count(*) OVER alike - 20 AS more_count,
            row_number() OVER (alike ORDER BY duration_ms DESC, ts ASC, detail ASC) AS place
        FROM happenings
        WINDOW alike AS (PARTITION BY run_id, what)
    )

    SELECT
        run_id,
        seq,
        ts,
        what,
        concat(
            detail,
            format(' took {:.0f} ms', duration_ms),
            if(place = 1 AND more_count > 0, format(' ({} more are not shown)', more_count), '')
        ) AS detail,
        component
    FROM ranked
    WHERE place <= 20;

-- row: a template that half of a cohort's latest 200 other runs print
-- reads: baseline
CREATE TABLE _usual_messages AS
WITH peers AS MATERIALIZED (
    SELECT
        run_id,
        cohort,
        least(count(*) OVER (PARTITION BY cohort), 200) AS peer_count
    FROM _runs
    WHERE period IS NOT NULL AND NOT is_shown
    QUALIFY row_number() OVER (PARTITION BY cohort ORDER BY started_at DESC, run_id ASC) <= 200
)

SELECT
    peers.cohort,
    _complaints.template
FROM _complaints
INNER JOIN peers ON _complaints.run_id = peers.run_id
GROUP BY peers.cohort, _complaints.template
HAVING 2 * count(DISTINCT peers.run_id) >= max(peers.peer_count);

-- row: a delay, as the timeline has it
CREATE VIEW _delay_rows AS
SELECT
    delays.* EXCLUDE (path, started_at, step),
    _landmarks.elapsed_s,
    'delay' AS what,
    _phases.phase_number,
    delays.from_milestone || ' -> ' || delays.to_milestone AS phase,
    concat(
        delays.cause,
        ' ' || delays.culprit,
        ' (' || delays.certainty || ')',
        '. ' || delays.evidence,
        format(' See {}:{}', parse_filename(delays.path), delays.line_number)
    ) AS detail
FROM delays
INNER JOIN _phases
    ON delays.cluster_id = _phases.cluster_id AND delays.to_milestone = _phases.to_milestone
LEFT JOIN _landmarks
    ON _phases.number = _landmarks.number AND _phases.to_number = _landmarks.milestone_number;

-- row: none. Where nothing was delayed, to plan the search for causes takes 13% of `show`.
CREATE VIEW _no_delay_rows AS
SELECT
    NULL::varchar AS cause,
    NULL::varchar AS certainty,
    NULL::varchar AS culprit
WHERE FALSE;

-- Each thing that happened in a run, and each usual milestone that did not. `delay_rows` names one
-- of the two views above.
-- column elapsed_s: seconds from its start; NULL for what did not happen or has no time
-- column what: `milestone`, `missed`, `unobserved`, `stall`, `webhook`, `request`,
--   `delay`, a severity, or the `kind` of another component's event
-- column detail: the milestone, or a description
-- column fleet_p50_s: for a milestone of a bootstrap, when its cohort usually reaches it
-- column fleet_p95_s: their 95th percentile
-- column seq: the event; NULL if another server logged it
-- column logged_by: that server's node
-- column component: whose log shows it
-- column phase: for a milestone or a delay, the phase of the chain that ends there
CREATE MACRO _timeline(delay_rows) AS TABLE
    WITH shown AS MATERIALIZED (
        SELECT * FROM _runs
        WHERE is_shown
    ),

    shown_bootstraps AS MATERIALIZED (
        SELECT * FROM _clusters
        WHERE is_bootstrap AND is_shown
    ),

    arrived AS MATERIALIZED (
        SELECT
            _milestones.*,
            shown_bootstraps.cohort
        FROM _milestones
        INNER JOIN shown_bootstraps ON _milestones.cluster_id = shown_bootstraps.cluster_id
    ),

    run_milestones AS (
        SELECT * FROM stored_run_milestones
        UNION ALL
        SELECT * FROM _own_milestones
    ),

    happenings AS (
        SELECT
            arrived.run_id,
            arrived.seq,
            arrived.elapsed_s,
            'milestone' AS what,
            arrived.milestone AS detail,
            usual.usual_s AS p50_s,
            usual.usual_p95_s AS p95_s,
            nullif(arrived.logged_by_run_id, arrived.run_id) AS logged_by_run_id,
            _logs.component,
            _phases.from_milestone || ' -> ' || _phases.to_milestone AS phase,
            _phases.duration_s,
            _phases.usual_s,
            _phases.phase_number
        FROM arrived
        LEFT JOIN _logs ON arrived.logged_by_run_id = _logs.log_id
        LEFT JOIN _usual_milestones AS usual
            ON arrived.cohort = usual.cohort AND arrived.milestone = usual.milestone
        LEFT JOIN _phases
            ON arrived.cluster_id = _phases.cluster_id AND arrived.milestone = _phases.to_milestone
        UNION ALL BY NAME
        SELECT * FROM query_table(delay_rows)
        UNION ALL BY NAME
        SELECT * FROM _beside('shown')
        UNION ALL BY NAME
        -- A restart or a further node has its own clock, and cannot be set beside bootstraps.
        SELECT
            own.run_id,
            own.seq,
            own.ts,
            'milestone' AS what,
            own.milestone AS detail
        FROM run_milestones AS own
        SEMI JOIN shown ON own.run_id = shown.run_id
        ANTI JOIN shown_bootstraps ON own.run_id = shown_bootstraps.cluster_id
        UNION ALL BY NAME
        SELECT
            run_id,
            if(is_missed, 'missed', 'unobserved') AS what,
            milestone AS detail,
            p50_s,
            p95_s
        FROM gaps
        UNION ALL BY NAME
        SELECT
            run_id,
            seq,
            released_at AS ts,
            'stall' AS what,
            format('{} requests held, the longest for {:.0f} ms', trace_count, longest_ms) AS detail
        FROM stalls
        UNION ALL BY NAME
        SELECT
            run_id,
            min(seq) AS seq,
            min(ts) AS ts,
            'webhook' AS what,
            format('{} {}: {}', webhook, replace(outcome, '_', ' '), cause)
            || if(count(*) > 1, format(' ({} times)', count(*)), '') AS detail
        FROM webhook_failures
        GROUP BY run_id, webhook, outcome, cause
        UNION ALL BY NAME
        SELECT
            complaints.run_id,
            min(complaints.seq) AS seq,
            min(complaints.ts) AS ts,
            complaints.severity AS what,
            _shortened(complaints.template)
            || if(count(*) > 1, format(' ({} times)', count(*)), '')
            || coalesce('; the cause of its end: ' || min(why.end_detail), '') AS detail
        FROM complaints
        LEFT JOIN _crashes AS why
            ON complaints.run_id = why.run_id AND complaints.seq = why.end_seq AND why.adds_words
        INNER JOIN shown ON complaints.run_id = shown.run_id
        LEFT JOIN _usual_messages AS usual
            ON shown.cohort = usual.cohort AND complaints.template = usual.template
        WHERE
            NOT list_contains(getvariable('failed_call_kinds'), complaints.kind)
            AND (usual.template IS NULL OR complaints.severity = 'fatal' OR why.run_id IS NOT NULL)
        GROUP BY complaints.run_id, complaints.severity, complaints.template
    ),

    timed AS (
        SELECT
            happenings.* REPLACE (
                coalesce(happenings.elapsed_s, _elapsed_s(shown.started_at, happenings.ts))
                    AS elapsed_s
            ),
            shown.started_at,
            if(other.run_id IS NULL, NULL, coalesce(_node_name(other), other.run_name))
                AS logged_by
        FROM happenings
        INNER JOIN shown ON happenings.run_id = shown.run_id
        LEFT JOIN stored_runs AS other ON happenings.logged_by_run_id = other.run_id
    )

    SELECT
        run_id,
        elapsed_s,
        what,
        detail,
        p50_s AS fleet_p50_s,
        p95_s AS fleet_p95_s,
        seq,
        logged_by,
        coalesce(component, 'kube-apiserver') AS component,
        phase,
        duration_s,
        usual_s,
        cause,
        certainty,
        culprit,
        phase_number
    FROM timed
    -- A run's own events stay in the order of its log, and the other servers' go between them.
    ORDER BY
        started_at,
        run_id,
        CASE
            WHEN seq IS NULL THEN elapsed_s
            ELSE coalesce(max(elapsed_s) OVER (PARTITION BY run_id ORDER BY seq), 0)
        END,
        seq,
        p50_s,
        detail;

-- row: a landmark that a named run reached or, if it is a bootstrap, that its cluster did
-- column phase_number: the place of the phase that it ends in the chain of the run's cohort
CREATE VIEW _named_milestones AS
WITH bootstrapped AS (
    SELECT cluster_id FROM _clusters
    WHERE is_bootstrap
),

reached AS (
    SELECT
        _milestones.run_id,
        _milestones.milestone,
        _milestones.ts
    FROM _milestones
    SEMI JOIN bootstrapped ON _milestones.cluster_id = bootstrapped.cluster_id
    UNION ALL
    SELECT
        stored.run_id,
        stored.milestone,
        stored.ts
    FROM stored_run_milestones AS stored
    ANTI JOIN bootstrapped ON stored.run_id = bootstrapped.cluster_id
)

SELECT
    reached.run_id,
    reached.milestone,
    _elapsed_s(_runs.started_at, reached.ts) AS elapsed_s,
    _chains.phase_number
FROM reached
INNER JOIN _runs ON reached.run_id = _runs.run_id AND _runs.is_shown
LEFT JOIN _chains ON _runs.cohort = _chains.cohort AND reached.milestone = _chains.to_milestone
WHERE _is_landmark(reached.milestone)
ORDER BY reached.run_id, elapsed_s, reached.milestone;

-- row: what a named cluster's time up to a milestone went on, if it has steps or pods
CREATE VIEW _named_paths AS
SELECT
    run_id,
    to_milestone,
    activity,
    subject,
    _lasting(activity, subject) AS name,
    arg_max(step, (duration_s, started_at)) AS step,
    fsum(duration_s) AS duration_s,
    min(elapsed_s) AS elapsed_s
FROM critical_path
WHERE to_milestone IS NOT NULL
GROUP BY run_id, to_milestone, activity, subject
ORDER BY run_id, min(started_at);

-- row: the phase of the chain in which the log of a named bootstrap merely stops. It is no delay,
--   but the finding `missing` counts it.
CREATE VIEW _stops AS
SELECT
    _clusters.cluster_id,
    _chains.*,
    coalesce(begun.ts, _clusters.started_at) AS from_ts
FROM _gaps
INNER JOIN _clusters ON _gaps.number = _clusters.number
INNER JOIN _chains ON _gaps.milestone_number = _chains.to_number
LEFT JOIN milestones AS begun
    ON _clusters.cluster_id = begun.cluster_id AND _chains.from_milestone = begun.milestone
WHERE
    NOT _gaps.is_missed AND NOT _clusters.is_cut_short AND _chains.phase_number IS NOT NULL
    AND (begun.ts IS NOT NULL OR _chains.from_milestone = 'start')
QUALIFY row_number() OVER (PARTITION BY _clusters.cluster_id ORDER BY _chains.phase_number) = 1;

-- row: a flag that a named run printed, which takes `--v=1`
CREATE VIEW _flags AS
SELECT
    run_id,
    regexp_extract(message, '^FLAG: (--[^=]*)', 1) AS flag,
    regexp_extract(message, '(?s)^[^=]*="?(.*?)"?\s*$', 1) AS value
FROM events
WHERE starts_with(message, 'FLAG: --')
ORDER BY run_id, seq;

-- The warnings and errors that the runs of one side print, and those of the other do not, or far
-- less often. The `subject` is a template or, if that varies in generated names, its pattern.
CREATE MACRO _differing_messages(a_ids, b_ids) AS TABLE
    WITH printed AS MATERIALIZED (
        SELECT
            template,
            severity,
            '' AS cohort,
            list_contains(a_ids, run_id) AS is_a,
            list_contains(b_ids, run_id) AS is_b,
            is_b::integer AS occasion
        FROM complaints
        WHERE is_a OR is_b
    )

    SELECT
        if(count(DISTINCT printed.template) = 1, min(printed.template), patterns.pattern)
            AS subject,
        count(*) FILTER (printed.is_a) AS a_count,
        count(*) FILTER (printed.is_b) AS b_count
    FROM printed
    INNER JOIN _patterns_of('printed') AS patterns ON printed.template = patterns.template
    GROUP BY patterns.pattern
    HAVING greatest(a_count, b_count) > 3 * least(a_count, b_count)
    ORDER BY max(_gravity(printed.severity)) DESC, abs(a_count - b_count) DESC, subject ASC;

-- The events of `show --format trace`: those of the named clusters, and the steps of this build.
-- One with no `to_ts` is an instant. What never ended lasts to the end of its cluster's logs.
CREATE MACRO _trace(named_build_id) AS TABLE
    WITH other_logs AS (
        SELECT
            cluster_id,
            max(ended_at + shift) AS ended_at
        FROM _logs
        GROUP BY cluster_id
    ),

    shown AS MATERIALIZED (
        SELECT
            _clusters.cluster_id,
            _run_title(runs) AS title,
            _clusters.started_at,
            greatest(_clusters.ended_at, other_logs.ended_at) AS ended_at
        FROM _clusters
        INNER JOIN runs ON _clusters.cluster_id = runs.run_id
        LEFT JOIN other_logs ON _clusters.cluster_id = other_logs.cluster_id
    ),

    happenings AS (
        SELECT
            phases.cluster_id,
            if(phases.in_chain, 'phases', 'phases beside the chain') AS track,
            phases.from_milestone || ' -> ' || phases.to_milestone AS name,
            coalesce(begun.ts, phases.started_at) AS from_ts,
            coalesce(_after(from_ts, 1000 * phases.duration_s), shown.ended_at) AS to_ts,
            if(phases.duration_s IS NULL, 'never ended', NULL) AS outcome,
            phases.usual_s,
            nullif(concat(delays.cause, ' ' || delays.culprit, '. ' || delays.evidence), '')
                AS cause,
            delays.path,
            delays.line_number
        FROM phases
        INNER JOIN shown ON phases.cluster_id = shown.cluster_id
        LEFT JOIN milestones AS begun
            ON phases.cluster_id = begun.cluster_id AND phases.from_milestone = begun.milestone
        LEFT JOIN delays
            ON phases.cluster_id = delays.cluster_id AND phases.to_milestone = delays.to_milestone
        UNION ALL BY NAME
        SELECT
            _stops.cluster_id,
            'phases' AS track,
            _stops.from_milestone || ' -> ' || _stops.to_milestone AS name,
            _stops.from_ts,
            shown.ended_at AS to_ts,
            'no end logged' AS outcome,
            _stops.usual_s
        FROM _stops
        INNER JOIN shown ON _stops.cluster_id = shown.cluster_id
        UNION ALL BY NAME
        SELECT
            stored.cluster_id,
            'waits in vain' AS track,
            concat_ws(': ', stored.activity, stored.subject) AS name,
            stored.from_ts,
            stored.to_ts,
            stored.step,
            stored.pod,
            stored.error,
            stored.source_id,
            stored.line_number
        FROM stored_waits AS stored
        SEMI JOIN shown ON stored.cluster_id = shown.cluster_id
        WHERE stored.is_final AND stored.goal = ''
        UNION ALL BY NAME
        SELECT
            cluster_id,
            'critical path' AS track,
            concat_ws(': ', activity, subject) AS name,
            started_at AS from_ts,
            _after(started_at, 1000 * duration_s) AS to_ts,
            step,
            pod,
            path,
            line_number
        FROM critical_path
        UNION ALL BY NAME
        SELECT
            stored.cluster_id,
            'steps' AS track,
            _step_title(stored) AS name,
            stored.started_at AS from_ts,
            _after(stored.started_at, 1000 * coalesce(stored.duration_s, 0)) AS to_ts,
            stored.step AS place,
            stored.outcome,
            stored.error,
            stored.source_id,
            stored.line_number
        FROM stored_steps AS stored
        WHERE
            stored.build_id = named_build_id
            OR stored.cluster_id IN (SELECT shown.cluster_id FROM shown)
        UNION ALL BY NAME
        SELECT
            pods.cluster_id,
            'pods' AS track,
            pods.namespace || '/' || pods.name AS name,
            coalesce(pods.created_at, pods.scheduled_at, pods.started_at) AS from_ts,
            coalesce(
                pods.ready_at,
                if(coalesce(pods.reason, 'Completed') = 'Completed', pods.started_at, NULL),
                shown.ended_at
            ) AS to_ts,
            CASE
                WHEN pods.ready_at IS NOT NULL THEN 'ready'
                WHEN pods.reason IS NOT NULL THEN pods.reason
                WHEN pods.started_at IS NOT NULL THEN 'started'
                ELSE 'not seen to start'
            END AS outcome,
            pods.node,
            pods.source_id,
            pods.line_number
        FROM pods
        INNER JOIN shown ON pods.cluster_id = shown.cluster_id
        UNION ALL BY NAME
        SELECT
            cluster_id,
            'pulls' AS track,
            image AS name,
            started_at AS from_ts,
            _after(started_at, 1000 * duration_s) AS to_ts,
            error,
            node,
            source_id,
            line_number
        FROM pulls
        UNION ALL BY NAME
        SELECT
            cluster_id,
            'API servers' AS track,
            concat_ws(' ', 'kube-apiserver', version, 'on ' || _node_name(runs)) AS name,
            started_at AS from_ts,
            ended_at AS to_ts,
            end_cause AS cause,
            end_detail AS error,
            path
        FROM runs
        UNION ALL BY NAME
        SELECT
            runs.cluster_id,
            'slow requests' AS track,
            slow.detail AS name,
            _after(slow.ts, -slow.duration_ms) AS from_ts,
            slow.ts AS to_ts,
            _node_name(runs) AS node
        FROM _slow_requests_of('runs') AS slow
        INNER JOIN runs ON slow.run_id = runs.run_id
        UNION ALL BY NAME
        SELECT
            runs.cluster_id,
            'warnings' AS track,
            events.message AS name,
            events.ts AS from_ts,
            events.severity AS outcome,
            _node_name(runs) AS node,
            events.source_id,
            events.line_number
        FROM events
        SEMI JOIN complaints ON events.run_id = complaints.run_id AND events.seq = complaints.seq
        INNER JOIN runs ON events.run_id = runs.run_id
        UNION ALL BY NAME
        SELECT
            _logs.cluster_id,
            'warnings' AS track,
            _logs.component || ': ' || stored.message AS name,
            stored.ts + _logs.shift AS from_ts,
            stored.severity AS outcome,
            stored.attrs['error'] AS error,
            stored.source_id,
            stored.line_number
        FROM component_events AS stored
        INNER JOIN _logs ON stored.log_id = _logs.log_id
        WHERE stored.severity != 'info'
    )

    SELECT
        happenings.* REPLACE (
            if(happenings.to_ts < happenings.from_ts, happenings.from_ts, happenings.to_ts)
                AS to_ts,
            coalesce(happenings.path, stored_sources.path) AS path,
            dense_rank() OVER (ORDER BY shown.started_at, shown.cluster_id) AS place
        ),
        coalesce(shown.title, 'the build') AS title
    FROM stored_sources
    RIGHT JOIN happenings ON stored_sources.source_id = happenings.source_id
    LEFT JOIN shown ON happenings.cluster_id = shown.cluster_id
    WHERE happenings.from_ts IS NOT NULL
    ORDER BY
        happenings.from_ts ASC, happenings.to_ts DESC, happenings.place ASC, happenings.name ASC;

-- What the server's and etcd's own logs show in each row of the table named `spans`.
-- Each row is a `sign`, with the stretch of time that it covers:
--   `sync`, `apply`, `etcd`: etcd timed a slow sync, a request of the server's, or any slow work;
--   `txn`, `hook_traced`, `computing`: a trace has its time in storage, in a webhook, or in a step
--     that waits for nothing;
--   `listing`: a client's slow lists;
--   `hook_failed`, `hook_denied`: from a webhook's first failure, or denial, to each later one.
-- uses: _logs, _members, stored_component_events, stored_events, stored_failures,
--   stored_trace_steps, stored_traces, _after, _slow_ms, _is_stream
CREATE OR REPLACE MACRO _logged_in(spans) AS TABLE
    WITH own AS NOT MATERIALIZED (
        SELECT * FROM query_table(spans)
    ),

    etcds AS (
        SELECT
            own.span,
            _logs.log_id,
            _logs.shift
        FROM own
        INNER JOIN _logs ON own.run_id = _logs.cluster_id AND _logs.component = 'etcd'
        WHERE NOT contains(_logs.path, 'etcd-events')
    ),

    servers AS MATERIALIZED (
        SELECT
            own.span,
            own.from_ts,
            own.to_ts,
            own.has_ended,
            _members.run_id
        FROM own
        INNER JOIN _members ON own.run_id = _members.cluster_id
    ),

    traced AS MATERIALIZED (
        SELECT
            servers.span,
            stored.run_id,
            stored.seq,
            stored.name,
            stored.client_name,
            stored.started_at,
            stored.ts,
            stored.fields['webhook'] AS webhook
        FROM stored_traces AS stored
        INNER JOIN servers ON stored.run_id = servers.run_id
        WHERE
            stored.started_at < servers.to_ts AND stored.ts > servers.from_ts
            AND NOT _is_stream(stored.verb, stored.url)
    ),

    steps AS (
        SELECT
            traced.span,
            traced.run_id,
            traced.seq,
            coalesce(stored.fields['webhook'], traced.webhook) AS culprit,
            CASE
                WHEN culprit IS NOT NULL THEN 'hook_traced'
                WHEN regexp_matches(stored.name, '^(?:Txn call|Transaction comm|initial value)')
                    THEN 'txn'
                WHEN traced.name = 'Get' AND stored.name = 'About to write a response' THEN 'txn'
                WHEN regexp_matches(stored.name, '^(?:Conversion done|Encode succ|About to conv)')
                    THEN 'computing'
            END AS sign,
            coalesce(stored.started_at, traced.started_at) AS from_ts,
            _after(from_ts, stored.duration_ms) AS to_ts
        FROM stored_trace_steps AS stored
        INNER JOIN traced ON stored.run_id = traced.run_id AND stored.seq = traced.seq
        WHERE stored.duration_ms >= _slow_ms()
    ),

    endless AS (
        SELECT * FROM servers
        WHERE NOT has_ended
    ),

    hooks AS (
        SELECT -- noqa: AM07
            servers.*,
            stored.seq,
            stored.ts,
            stored.subject,
            'hook_failed' AS sign
        FROM stored_failures AS stored
        INNER JOIN servers ON stored.run_id = servers.run_id
        WHERE stored.kind = 'webhook_failed_closed'
        UNION ALL
        SELECT
            endless.*,
            stored.seq,
            stored.ts,
            stored.subject,
            'hook_denied' AS sign
        FROM stored_events AS stored
        INNER JOIN endless ON stored.run_id = endless.run_id
        WHERE stored.kind = 'webhook_rejected'
    )

    SELECT -- noqa: AM07
        etcds.span,
        unnest(CASE
            WHEN stored.kind = 'slow_sync' THEN ['etcd', 'sync']
            WHEN stored.kind = 'slow_apply' AND starts_with(stored.subject, '/')
                THEN ['etcd', 'apply']
            ELSE ['etcd']
        END) AS sign,
        _after(stored.ts + etcds.shift, -stored.duration_ms) AS from_ts,
        stored.ts + etcds.shift AS to_ts,
        stored.source_id,
        stored.line_number
    FROM stored_component_events AS stored
    INNER JOIN etcds ON stored.log_id = etcds.log_id
    WHERE
        stored.kind IN ('slow_sync', 'slow_apply', 'slow_call', 'trace')
        AND stored.duration_ms >= _slow_ms()
        -- A long list, or a compaction, is slow on the quickest etcd.
        AND stored.subject IS DISTINCT FROM 'compact'
        AND NOT regexp_matches(concat(stored.message, stored.attrs), 'range_end:[^;]')
    UNION ALL BY NAME
    SELECT * FROM steps
    WHERE sign IS NOT NULL
    UNION ALL BY NAME
    SELECT
        span,
        run_id,
        seq,
        'listing' AS sign,
        client_name AS culprit,
        started_at AS from_ts,
        ts AS to_ts
    FROM traced
    WHERE name = 'List'
    UNION ALL BY NAME
    SELECT
        span,
        run_id,
        seq,
        sign,
        subject AS culprit,
        min(ts) OVER (PARTITION BY span, sign, subject) AS from_ts,
        ts AS to_ts
    FROM hooks
    WHERE ts BETWEEN hooks.from_ts AND hooks.to_ts

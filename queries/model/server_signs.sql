-- The signs in the logs of the API servers. `signs.sql` says what each one means.

-- What traces show in the table named `servers`, which has a row for each span and run.
CREATE MACRO _traced_in(servers) AS TABLE
    WITH traced AS MATERIALIZED (
        SELECT
            own.span,
            own.is_audited,
            own.has_witness,
            stored.run_id,
            stored.seq,
            stored.name,
            stored.client_name,
            _is_control_plane(NULL, stored.client_name)
            OR list_contains(own.installers, stored.client_name) AS is_known,
            stored.namespace = own.ending_namespace AS is_in_namespace,
            own.has_ended
            AND _elapsed_s(own.to_ts, stored.ts) > if(own.ending_namespace IS NULL, 0.05, -0.5)
                AS is_late,
            stored.started_at AS began_at,
            stored.ts,
            stored.duration_ms,
            stored.fields['webhook'] AS webhook
        FROM stored_traces AS stored
        INNER JOIN query_table(servers) AS own ON stored.run_id = own.run_id
        WHERE
            stored.started_at < own.to_ts AND stored.ts > own.from_ts AND NOT stored.is_long_running
    ),

    -- A trace names no user. A client did not end the span if it was still waiting then. It made no
    -- Service if it had only just been answered, and never in that Service's namespace.
    clients AS (
        SELECT
            span,
            client_name,
            NOT any_value(is_known) AND bool_or(is_in_namespace) IS NOT TRUE AS is_stranger,
            is_stranger AND bool_or(is_late) AS is_bystander,
            count(*) AS trace_count,
            sum(duration_ms) AS all_waits_ms,
            1000 * _elapsed_s(min(began_at), max(ts)) AS busy_ms
        FROM traced
        GROUP BY span, client_name
    ),

    placed AS MATERIALIZED (
        SELECT
            traced.*,
            clients.* EXCLUDE (span, client_name)
        FROM traced
        LEFT JOIN clients ON traced.span = clients.span AND traced.client_name = clients.client_name
    ),

    -- Few steps name a webhook, and to read the `fields` of all makes `delays` a tenth slower.
    hook_steps AS (
        SELECT
            run_id,
            seq,
            step,
            fields['webhook'] AS webhook
        FROM stored_trace_steps
        WHERE contains(name, 'webhook')
    ),

    charged AS MATERIALIZED (
        SELECT
            placed.span,
            placed.run_id,
            placed.seq,
            placed.has_witness,
            coalesce(hook_steps.webhook, placed.webhook) AS culprit,
            CASE
                WHEN
                    stored.name LIKE 'Conversion done%' OR stored.name LIKE 'Encode succ%'
                    OR stored.name LIKE 'About to conv%'
                    THEN 'computing'
                WHEN placed.is_bystander THEN NULL
                WHEN culprit IS NOT NULL THEN 'hook_traced'
                WHEN
                    stored.name LIKE 'Txn call%' OR stored.name LIKE 'Transaction comm%'
                    OR stored.name LIKE 'initial value%'
                    OR placed.name = 'Get' AND stored.name = 'About to write a response'
                    THEN 'txn'
            END AS sign,
            coalesce(stored.started_at, placed.began_at) AS from_ts,
            _after(coalesce(stored.started_at, placed.began_at), stored.duration_ms) AS to_ts
        FROM stored_trace_steps AS stored
        INNER JOIN placed ON stored.run_id = placed.run_id AND stored.seq = placed.seq
        LEFT JOIN hook_steps
            ON
                stored.run_id = hook_steps.run_id AND stored.seq = hook_steps.seq
                AND stored.step = hook_steps.step
        WHERE stored.duration_ms >= _slow_ms() AND sign IS NOT NULL
    )

    SELECT * EXCLUDE (has_witness) FROM charged
    UNION ALL BY NAME
    -- A call to etcd began well inside another that ended with it, so the server was running then.
    SELECT * EXCLUDE (has_witness) REPLACE ('staggered' AS sign) FROM charged
    WHERE charged.sign = 'txn' AND has_witness
    WINDOW
        together AS (
            PARTITION BY span, run_id ORDER BY to_ts
            RANGE BETWEEN INTERVAL 100 MILLISECOND PRECEDING AND INTERVAL 100 MILLISECOND FOLLOWING
        )
    QUALIFY from_ts > _after(min(from_ts) OVER together, _slow_ms())
    UNION ALL BY NAME
    -- An installer can write several objects at a time, but has no reason to list so.
    SELECT
        span,
        run_id,
        seq,
        'flood_traced' AS sign,
        client_name AS culprit,
        began_at AS from_ts,
        ts AS to_ts
    FROM placed
    WHERE
        NOT is_audited AND if(name = 'List', is_stranger, is_bystander) AND trace_count >= 5
        AND all_waits_ms >= 3 * busy_ms AND busy_ms >= 1.5 * all_waits_ms / trace_count;

-- Whether a failed connection was one to etcd, and whether an error of etcd's is its own fault.
CREATE MACRO _names_etcd(message) AS
regexp_matches(message, getvariable('etcds_addresses'))
OR NOT regexp_matches(message, getvariable('other_addresses'));

CREATE MACRO _is_etcds_fault(message) AS
regexp_matches(message, 'etcdserver: |DeadlineExceeded|Unavailable')
AND NOT regexp_matches(message, getvariable('bad_requests'));

-- What the runs in the table named `servers` complain of, from each complaint to the next like it.
CREATE MACRO _complained_in(servers) AS TABLE
    WITH logged AS MATERIALIZED (
        SELECT
            own.*,
            _complaints.seq,
            _complaints.ts,
            _complaints.message,
            regexp_extract(_complaints.message, '\{ *(?:"?Addr"?: )?"?([^" ]+:\d+)', 1) AS address,
            CASE
                WHEN kind = 'webhook_failed_closed' THEN 'hook_failed'
                WHEN kind = 'webhook_rejected' THEN 'hook_denied'
                WHEN kind = 'connection_failed' AND _names_etcd(message) THEN 'etcd_down'
                WHEN kind IN ('etcd_error', 'etcd_client') AND _is_etcds_fault(message)
                    THEN 'etcd_error'
                ELSE 'complaint'
            END AS sign,
            CASE
                WHEN sign = 'complaint' THEN _complaints.template
                WHEN starts_with(sign, 'hook_') THEN _complaints.subject
            END AS culprit,
            hash(own.span, sign, culprit, if(sign = 'etcd_down', address, NULL)) AS likeness,
            -- etcd gives up on a request after 7 s, and gRPC on a connection after 20 s.
            CASE
                WHEN sign = 'etcd_error' AND contains(message, 'request timed out') THEN 7000
                WHEN sign = 'etcd_down' AND contains(message, 'i/o timeout') THEN 20000
                ELSE 0
            END AS waited_ms
        FROM _complaints
        INNER JOIN query_table(servers) AS own ON _complaints.run_id = own.run_id
        WHERE _complaints.ts BETWEEN _after(own.from_ts, -15000) AND _after(own.to_ts, 15000)
    ),

    spread AS (
        SELECT
            span,
            sign,
            count(DISTINCT run_id) AS complaining_count
        FROM logged
        GROUP BY span, sign
    ),

    alike AS (
        SELECT
            likeness,
            min(ts) AS first_at,
            count(*) AS like_count,
            count_if(ts > to_ts + INTERVAL 1 SECOND) AS later_count
        FROM logged
        GROUP BY likeness
    ),

    chained AS (
        SELECT
            logged.*,
            alike.like_count,
            lag(ts) OVER (PARTITION BY logged.likeness ORDER BY ts, seq) AS last_at,
            -- Attempts come ever more seldom, but two complaints that lie far apart are two faults.
            _elapsed_s(last_at, ts) < greatest(10, 2 * _elapsed_s(first_at, last_at)) AS is_next,
            later_count > 1 AND has_ended AS outlasts_span,
            if(
                has_ended,
                first_at < from_ts - INTERVAL 1 SECOND AND begins_with_write,
                node_count > 1
            ) AS may_be_one_of_several,
            -- One node's trouble with etcd need not be that of the work.
            is_audited OR run_id = ending_run_id OR 2 * complaining_count > node_count AS is_felt
        FROM logged
        INNER JOIN spread ON logged.span = spread.span AND logged.sign = spread.sign
        INNER JOIN alike ON logged.likeness = alike.likeness
    )

    SELECT
        span,
        run_id,
        seq,
        sign,
        culprit,
        least(_after(ts, -waited_ms), if(is_next, last_at, ts)) AS from_ts,
        ts AS to_ts,
        sign = 'hook_denied' AS is_final,
        coalesce(nullif(regexp_extract(message, '^\{.*"error":"(.*)"', 1), ''), message) AS words
    FROM chained
    WHERE
        CASE sign
            -- What is down while a milestone is stored holds nothing up, as one member of three.
            WHEN 'etcd_down' THEN is_felt AND NOT outlasts_span AND NOT may_be_one_of_several
            WHEN 'etcd_error' THEN is_felt
            WHEN 'hook_failed' THEN NOT outlasts_span
            WHEN 'hook_denied' THEN NOT has_ended AND NOT is_audited AND like_count >= 3
            ELSE TRUE
        END;

-- The times in which a run of the table named `servers` had ended, and no other had its place.
-- Where several nodes serve, the end of one proves nothing.
CREATE MACRO _ends_in(servers) AS TABLE
    WITH in_doubt AS MATERIALIZED (
        SELECT * FROM query_table(servers)
        WHERE start_kind != 'fragment' AND (run_count > 1 OR end_kind = 'fatal')
    ),

    lives AS (
        SELECT
            own.*,
            stored.ts AS serving_at,
            lead(own.run_started_at) OVER of_node AS next_started_at,
            lead(coalesce(stored.ts + INTERVAL 1 SECOND, own.run_ended_at)) OVER of_node AS back_at,
            count(stored.ts) OVER (of_node ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) = 0
                AS is_last
        FROM stored_run_milestones AS stored
        RIGHT JOIN in_doubt AS own ON stored.run_id = own.run_id AND stored.milestone = 'serving'
        WINDOW of_node AS (PARTITION BY own.span, own.host ORDER BY own.run_started_at, own.run_id)
    )

    SELECT
        span,
        run_id,
        end_seq AS seq,
        CASE
            WHEN end_cause IS NULL THEN 'restarted'
            WHEN end_cause = 'etcd_unreachable' THEN 'died_of_etcd'
            WHEN end_cause IN ('certificate', 'hook_failed', 'other') THEN 'ended'
            ELSE 'died'
        END AS sign,
        -- An idle server is silent, so one that was killed may have lived long after its last line.
        -- The kubelet starts the next within seconds.
        greatest(
            run_ended_at, if(end_kind = 'unknown', next_started_at - INTERVAL 10 SECOND, NULL)
        ) AS from_ts,
        coalesce(back_at, lives.to_ts) AS to_ts,
        is_last AND end_kind = 'fatal' AS is_final,
        concat('(', end_cause, '): ', end_detail) AS words
    FROM lives
    WHERE
        (next_started_at >= run_ended_at AND node_count = 1 AND serving_at IS NOT NULL)
        OR end_kind = 'fatal' AND (
            is_fatal OR starts_with(to_milestone, 'node:')
            OR (next_started_at IS NOT NULL AND node_count = 1)
        );

-- All the signs in those logs, for the table named `spans`.
CREATE MACRO _server_signs(spans) AS TABLE
    WITH servers AS MATERIALIZED (
        SELECT
            own.span,
            own.from_ts,
            own.to_ts,
            own.to_milestone,
            own.from_milestone NOT IN ('start', 'serving') AS begins_with_write,
            own.ending_run_id,
            own.has_ended,
            own.is_audited,
            own.has_witness,
            own.is_fatal,
            own.run_count,
            own.node_count,
            own.installers,
            own.ending_namespace,
            stored.run_id,
            stored.host,
            stored.start_kind,
            stored.started_at AS run_started_at,
            stored.ended_at AS run_ended_at,
            stored.end_kind,
            stored.end_cause,
            stored.end_detail,
            stored.end_seq
        FROM stored_runs AS stored
        INNER JOIN query_table(spans) AS own ON stored.cluster_id = own.cluster_id
    )

    SELECT * FROM _traced_in('servers')
    UNION ALL BY NAME
    SELECT * FROM _complained_in('servers')
    UNION ALL BY NAME
    SELECT * FROM _ends_in('servers');

-- What each kind of log shows in a stretch of a cluster's time. A *sign* is such a thing, with the
-- time that it covers: a slow sync, a refused request. `_signs_of`, at the end, adds them up.

-- The audited requests that overlap each row of the table named `spans`, from `from_ts` to `to_ts`.
-- A long-running one is only a moment. `waited_from` leaves out the 2 s that the server sleeps on
-- purpose before it creates a custom resource whose definition has just been written.
CREATE MACRO _requests_in(spans) AS TABLE
    WITH audited AS MATERIALIZED (
        SELECT
            own.span,
            own.from_ts - _logs.shift AS own_from,
            own.to_ts - _logs.shift AS own_to,
            _logs.log_id,
            _logs.shift
        FROM query_table(spans) AS own
        INNER JOIN _logs ON own.cluster_id = _logs.cluster_id AND _logs.component = 'audit'
    ),

    defined AS (
        SELECT
            stored.log_id,
            stored.name,
            stored.received_at
        FROM stored_requests AS stored
        SEMI JOIN audited ON stored.log_id = audited.log_id
        WHERE stored.resource = 'customresourcedefinitions' AND stored.verb NOT IN ('get', 'watch')
    ),

    overlapping AS (
        SELECT
            audited.span,
            audited.shift,
            stored.* EXCLUDE (user_agent, client_ip),
            if(stored.is_long_running, 0, coalesce(stored.duration_ms, 0)) AS took_ms
        FROM stored_requests AS stored
        INNER JOIN audited ON stored.log_id = audited.log_id
        WHERE
            stored.received_at <= audited.own_to
            AND _after(stored.received_at, took_ms) >= audited.own_from
    ),

    timed AS (
        SELECT
            overlapping.*,
            if(defined.received_at > overlapping.received_at - INTERVAL 10 SECOND, 2000, 0)
                AS slept_ms
        FROM overlapping
        ASOF LEFT JOIN defined
            ON
                overlapping.log_id = defined.log_id
                AND if(
                    overlapping.verb = 'create' AND overlapping.took_ms >= 2000,
                    overlapping.resource || '.' || overlapping.api_group,
                    ''
                ) = defined.name
                AND overlapping.received_at >= defined.received_at
    )

    SELECT
        * EXCLUDE (shift) REPLACE (received_at + shift AS received_at),
        _after(received_at + shift, slept_ms) AS waited_from,
        _after(received_at + shift, took_ms) AS answered_at,
        took_ms - slept_ms >= _slow_ms() AS is_slow,
        verb IN ('get', 'list') AS is_read,
        -- Reviews and tokens are created, but not stored.
        verb IN ('create', 'update', 'patch', 'delete') AND NOT ends_with(resource, 'reviews')
        AND coalesce(subresource, '') != 'token' AND NOT is_long_running AS is_write
    FROM timed;

-- What the slow requests among the rows of the table named `audited` have waited for.
-- Each row is a `sign`, with the stretch of time that it covers. While a request waited,
--   `held`: more came and waited too, and nothing was stored. The server ran, and etcd did not.
--   `still`: nothing came or ended. The server was paused, or nobody else asked.
--   `hook_called`: others were served, and it had called a mutating webhook; or one failed open.
-- `hook_timed` is what a latency annotation charges to webhooks. `slow` is any wait, and
-- `unhooked` that of a request that shows no webhook.
CREATE MACRO _stalled_in(audited) AS TABLE
    WITH asked AS NOT MATERIALIZED (
        SELECT * FROM query_table(audited)
    ),

    moments AS (
        SELECT
            span,
            log_id,
            received_at AS ts,
            is_slow AND mutating_webhooks IS NULL AND (is_read OR is_write) AS is_joining,
            FALSE AS is_release
        FROM asked
        UNION ALL
        SELECT
            span,
            log_id,
            answered_at AS ts,
            FALSE AS is_joining,
            status < 500 AND (is_slow OR (is_write AND status < 300)) AS is_release
        FROM asked
    ),

    counted AS MATERIALIZED (
        SELECT DISTINCT
            span,
            log_id,
            ts,
            count(*) OVER so_far AS moment_count,
            count(*) FILTER (is_joining) OVER so_far AS joining_count,
            count(*) FILTER (is_release) OVER so_far AS release_count
        FROM moments
        WINDOW so_far AS (PARTITION BY span, log_id ORDER BY ts)
    ),

    -- What comes or ends at about the same time as the request itself says nothing.
    slow AS (
        SELECT
            *,
            least((took_ms - slept_ms) / 4, _slow_ms()) AS margin_ms,
            _after(waited_from, margin_ms) AS inner_from,
            _after(answered_at, -margin_ms) AS inner_to,
            -- Mutating webhooks are called in turn, and before the validating ones.
            coalesce(mutating_webhook_ms, 0) + coalesce(validating_webhook_ms, 0) AS hook_ms,
            coalesce(failed_open_webhooks, mutating_webhooks) AS hooks
        FROM asked
        WHERE is_slow
    ),

    judged AS (
        SELECT
            slow.*,
            later.moment_count = earlier.moment_count AS is_still,
            later.release_count = earlier.release_count
            AND later.joining_count > earlier.joining_count AS is_held
        FROM slow
        ASOF INNER JOIN counted AS earlier
            ON
                slow.span = earlier.span AND slow.log_id = earlier.log_id
                AND slow.inner_from >= earlier.ts
        ASOF INNER JOIN counted AS later
            ON slow.span = later.span AND slow.log_id = later.log_id AND slow.inner_to >= later.ts
    ),

    signed AS (
        SELECT
            *,
            unnest([
                'slow',
                CASE
                    WHEN failed_open_webhooks IS NOT NULL THEN 'hook_called'
                    WHEN is_still THEN 'still'
                    WHEN hook_ms > took_ms / 2 THEN NULL
                    -- On a busy host, short waits overlap by chance.
                    WHEN is_held AND took_ms - slept_ms >= 5 * _slow_ms() THEN 'held'
                    WHEN mutating_webhooks IS NOT NULL AND total_ms IS NULL THEN 'hook_called'
                END,
                if(hook_ms >= _slow_ms(), 'hook_timed', NULL),
                if(hooks IS NULL AND hook_ms < _slow_ms(), 'unhooked', NULL)
            ]) AS sign
        FROM judged
    )

    SELECT
        span,
        sign,
        if(
            sign = 'hook_called' OR sign = 'hook_timed'
            AND (failed_open_webhooks IS NOT NULL OR mutating_webhook_ms > hook_ms / 2),
            hooks,
            NULL
        ) AS culprit,
        waited_from AS from_ts,
        if(sign = 'hook_timed', _after(waited_from, hook_ms), answered_at) AS to_ts,
        user_name AS client,
        is_read,
        source_id,
        line_number
    FROM signed
    WHERE sign IS NOT NULL;

-- What clients did in each row of the table named `spans`, by the requests in `audited`.
-- Each row is a `sign`, with the stretch of time that it covers:
--   `flood`: one client repeated the same reads, several at a time;
--   `crowded`: a slow request of any other client;
--   `refused`: from a refusal until the same request got through, or was last tried;
--   `hook_down`, `failed`: the same, where a webhook could not be called, or for another error;
--   `silent`: no request came for 3 s, though leaders renew their leases every 2 s.
CREATE MACRO _clients_in(spans, audited) AS TABLE
    WITH own AS NOT MATERIALIZED (
        SELECT * FROM query_table(spans)
    ),

    asked AS NOT MATERIALIZED (
        SELECT * FROM query_table(audited)
    ),

    repeated AS (
        SELECT * FROM asked
        WHERE is_read AND resource IS NOT NULL
        QUALIFY count(*) OVER (PARTITION BY span, client_name, url) >= 10
    ),

    -- Requests that have merely piled up behind something else last about as long as the pile.
    floods AS MATERIALIZED (
        SELECT
            *,
            1000 * _elapsed_s(min(received_at) OVER client, max(answered_at) OVER client) AS all_ms
        FROM repeated
        WINDOW client AS (PARTITION BY span, client_name)
        QUALIFY sum(took_ms) OVER client >= 2 * all_ms AND all_ms >= 3 * avg(took_ms) OVER client
    ),

    attempts AS (
        SELECT
            *,
            starts_with(reason, 'failed calling') IS TRUE AS is_down,
            status IN (400, 401, 403, 422) OR refused_by IS NOT NULL AS is_refused,
            is_refused OR status >= 429 OR (status = 404 AND verb = 'create') AS has_failed,
            min(if(status < 300, received_at, NULL)) OVER (
                PARTITION BY span, user_name, verb, url ORDER BY received_at DESC
            ) AS passed_at,
            count(*) FILTER (has_failed) OVER (PARTITION BY span, user_name, verb, url) AS try_count
        FROM asked
    ),

    -- Controllers are refused in every start, and probes are refused for ever. So it must be the
    -- user who usually ends the phase or, if that is not known, a write that is tried again.
    refusals AS (
        SELECT
            attempts.*,
            own.phase,
            min(attempts.received_at) OVER (
                PARTITION BY attempts.span, attempts.user_name, attempts.url, attempts.passed_at
            ) AS first_at,
            coalesce(attempts.passed_at, if(own.has_ended, attempts.answered_at, own.to_ts))
                AS until
        FROM attempts
        INNER JOIN own ON attempts.span = own.span
        WHERE
            attempts.has_failed
            AND (own.has_ended OR attempts.passed_at IS NULL)
            AND CASE
                WHEN own.ending_user IS NULL THEN attempts.is_write AND attempts.try_count >= 3
                WHEN attempts.user_name = own.ending_user
                    THEN attempts.is_write OR attempts.try_count >= 3
            END
    ),

    usually_passing AS (
        SELECT DISTINCT
            own.phase,
            asked.user_name,
            asked.url
        FROM asked
        INNER JOIN own ON asked.span = own.span
        WHERE NOT own.is_delayed AND asked.is_write AND asked.status < 300
    ),

    pauses AS (
        SELECT
            span,
            source_id,
            line_number,
            received_at,
            lag(received_at) OVER (PARTITION BY span, log_id ORDER BY received_at) AS last_at,
            resource = 'leases' AND verb = 'update' AND contains(user_name, 'system:kube-')
                AS is_renewal,
            bool_or(is_renewal) OVER (
                PARTITION BY span, log_id ORDER BY received_at
                RANGE BETWEEN CURRENT ROW AND INTERVAL 1 SECOND FOLLOWING
            ) AS is_renewed
        FROM asked
    )

    SELECT
        span,
        'flood' AS sign,
        client_name AS culprit,
        received_at AS from_ts,
        answered_at AS to_ts,
        source_id,
        line_number
    FROM floods
    UNION ALL BY NAME
    SELECT
        asked.span,
        'crowded' AS sign,
        asked.waited_from AS from_ts,
        asked.answered_at AS to_ts
    FROM asked
    ANTI JOIN floods ON asked.span = floods.span AND asked.client_name = floods.client_name
    WHERE asked.is_slow
    UNION ALL BY NAME
    SELECT
        span,
        CASE WHEN is_down THEN 'hook_down' WHEN is_refused THEN 'refused' ELSE 'failed' END AS sign,
        if(is_refused, coalesce(refused_by, user_name, client_name), NULL) AS culprit,
        first_at AS from_ts,
        until AS to_ts,
        format('{} {} by {}, with status {}', verb, url, user_name, status) AS words,
        is_write AND (phase, user_name, url) IN (FROM usually_passing) AS is_certain,
        source_id,
        line_number
    FROM refusals
    UNION ALL BY NAME
    SELECT
        span,
        'silent' AS sign,
        last_at AS from_ts,
        received_at AS to_ts,
        source_id,
        line_number
    FROM pauses
    WHERE is_renewed AND received_at > last_at + INTERVAL 3 SECOND;

-- What the server's and etcd's own logs show in each row of the table named `spans`.
-- Each row is a `sign`, with the stretch of time that it covers:
--   `sync`, `apply`, `etcd`: etcd timed a slow sync, a request of the server's, or any slow work;
--   `txn`, `hook_traced`, `computing`: a trace has its time in storage, in a webhook, or in a step
--     that waits for nothing;
--   `listing`: a client's slow lists;
--   `hook_failed`, `hook_denied`: from a webhook's first failure, or denial, to each later one.
CREATE MACRO _logged_in(spans) AS TABLE
    WITH own AS NOT MATERIALIZED (
        SELECT * FROM query_table(spans)
    ),

    etcds AS (
        SELECT
            own.span,
            _logs.log_id,
            _logs.shift
        FROM own
        INNER JOIN _logs ON own.cluster_id = _logs.cluster_id AND _logs.component = 'etcd'
        WHERE NOT contains(_logs.path, 'etcd-events')
    ),

    servers AS MATERIALIZED (
        SELECT
            own.span,
            own.from_ts,
            own.to_ts,
            own.has_ended,
            stored.run_id
        FROM stored_runs AS stored
        INNER JOIN own ON stored.cluster_id = own.cluster_id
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

    -- Few steps name a webhook, and to read the `fields` of all makes `delays` a tenth slower.
    named_steps AS (
        SELECT * EXCLUDE (fields) FROM stored_trace_steps
        WHERE NOT contains(name, 'webhook')
        UNION ALL BY NAME
        SELECT
            * EXCLUDE (fields),
            fields['webhook'] AS webhook
        FROM stored_trace_steps
        WHERE contains(name, 'webhook')
    ),

    steps AS (
        SELECT
            traced.span,
            traced.run_id,
            traced.seq,
            coalesce(stored.webhook, traced.webhook) AS culprit,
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
        FROM named_steps AS stored
        INNER JOIN traced ON stored.run_id = traced.run_id AND stored.seq = traced.seq
        WHERE stored.duration_ms >= _slow_ms()
    ),

    endless AS (
        SELECT * FROM servers
        WHERE NOT has_ended
    ),

    hooks AS (
        SELECT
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

    SELECT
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
    WHERE ts BETWEEN hooks.from_ts AND hooks.to_ts;

-- For each delayed row of the table named `spans`, each sign that it has, with the culprit that has
-- most of it. `seconds` counts overlapping waits once, and `excess_s` is what of that exceeds the
-- median of the usual rows of its `phase` that have the same log.
CREATE MACRO _signs_of(spans, audited) AS TABLE
    WITH studied AS NOT MATERIALIZED (
        SELECT * FROM query_table(spans)
    ),

    waits AS (
        SELECT *, 'audit' AS log FROM _stalled_in(audited) -- noqa: LT09
        UNION ALL BY NAME
        SELECT *, 'audit' AS log FROM _clients_in(spans, audited) -- noqa: LT09
        UNION ALL BY NAME
        SELECT
            *,
            CASE
                WHEN sign IN ('sync', 'apply', 'etcd') THEN 'etcd'
                WHEN sign IN ('hook_failed', 'hook_denied') THEN 'server'
                ELSE 'traces'
            END AS log
        FROM _logged_in(spans)
    ),

    clipped AS (
        SELECT
            waits.*,
            list_has_any(studied.logs, ['audit', 'etcd']) AS has_witness,
            greatest(waits.from_ts, studied.from_ts) AS begins,
            least(waits.to_ts, studied.to_ts) AS ends
        FROM waits
        INNER JOIN studied ON waits.span = studied.span
        WHERE waits.from_ts <= studied.to_ts AND waits.to_ts >= studied.from_ts
    ),

    merged AS MATERIALIZED (
        SELECT
            *,
            max(ends) OVER (
                PARTITION BY span, sign, culprit ORDER BY begins, ends
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS covered_to,
            greatest(_elapsed_s(greatest(begins, covered_to), ends), 0) AS new_s
        FROM clipped
    ),

    -- A call to etcd began well inside an earlier one, so the server was running then. That matters
    -- only where another log could have shown etcd to be slow.
    staggered AS (
        SELECT DISTINCT span FROM merged
        WHERE sign = 'txn' AND has_witness
        QUALIFY
            _elapsed_s(begins, covered_to) * 1000 > _slow_ms()
            AND _elapsed_s(min(begins) OVER (
                PARTITION BY span ORDER BY ends
                RANGE BETWEEN INTERVAL 100 MILLISECOND PRECEDING
                AND INTERVAL 100 MILLISECOND FOLLOWING
            ), begins) * 1000 > _slow_ms()
    ),

    totals AS MATERIALIZED (
        SELECT
            span,
            sign,
            culprit,
            log,
            round(sum(new_s), 6) AS seconds,
            count(*) AS wait_count,
            count(*) FILTER (new_s > _elapsed_s(begins, ends) / 2) AS stretch_count,
            count(DISTINCT client) AS client_count,
            bool_or(is_read) IS TRUE AS has_read,
            bool_or(is_certain) IS TRUE AS is_certain,
            max({
                'longest_s': _elapsed_s(from_ts, to_ts), 'words': words, 'source_id': source_id,
                'line_number': line_number, 'run_id': run_id, 'seq': seq
            }) AS example
        FROM merged
        GROUP BY span, sign, culprit, log
    ),

    found AS MATERIALIZED (
        SELECT
            totals.*,
            studied.phase
        FROM totals
        INNER JOIN studied ON totals.span = studied.span AND studied.is_delayed
    ),

    usual AS (
        SELECT
            kinds.phase,
            kinds.sign,
            kinds.culprit,
            median(coalesce(totals.seconds, 0)) AS seconds,
            median(coalesce(totals.wait_count, 0)) AS wait_count
        FROM (SELECT DISTINCT phase, sign, culprit, log FROM found) AS kinds -- noqa: LT09, ST05
        INNER JOIN studied
            ON
                kinds.phase = studied.phase
                AND NOT studied.is_delayed
                AND list_contains(studied.logs, kinds.log)
        LEFT JOIN totals
            ON
                studied.span = totals.span
                AND kinds.sign = totals.sign
                AND kinds.culprit IS NOT DISTINCT FROM totals.culprit
        GROUP BY kinds.phase, kinds.sign, kinds.culprit
    )

    SELECT
        found.* EXCLUDE (phase, log),
        found.span IN (FROM staggered) AS is_staggered,
        greatest(found.seconds - coalesce(usual.seconds, 0), 0) AS excess_s,
        coalesce(usual.wait_count, 0) < 1 AS is_unusual
    FROM found
    LEFT JOIN usual
        ON
            found.phase = usual.phase
            AND found.sign = usual.sign
            AND found.culprit IS NOT DISTINCT FROM usual.culprit
    QUALIFY row_number() OVER (
        PARTITION BY found.span, found.sign
        ORDER BY
            found.sign = 'refused' AND NOT is_unusual, excess_s DESC, found.culprit ASC
    ) = 1;

-- The signs in audit logs. `signs.sql` says what each one means.

-- The audited requests that overlap each row of the table named `spans`, from `from_ts` to `to_ts`.
-- A long-running one is only a moment. `waited_ms` leaves out the 2 s that the server sleeps on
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
            list(stored.received_at) AS times
        FROM stored_requests AS stored
        SEMI JOIN audited ON stored.log_id = audited.log_id
        WHERE stored.resource = 'customresourcedefinitions' AND stored.verb NOT IN ('get', 'watch')
        GROUP BY stored.log_id, stored.name
    ),

    overlapping AS (
        SELECT
            audited.span,
            audited.shift,
            stored.*,
            if(stored.is_long_running, 0, coalesce(stored.duration_ms, 0)) AS took_ms,
            CASE
                WHEN stored.verb = 'create' AND took_ms >= 2000
                    THEN stored.resource || '.' || stored.api_group
            END AS definition
        FROM stored_requests AS stored
        INNER JOIN audited ON stored.log_id = audited.log_id
        WHERE
            stored.received_at <= audited.own_to
            AND _after(stored.received_at, took_ms) >= audited.own_from
    )

    SELECT
        own.* EXCLUDE (shift) REPLACE (own.received_at + own.shift AS received_at),
        _after(own.received_at + own.shift, own.took_ms) AS answered_at,
        own.took_ms - if(
            list_bool_or([_elapsed_s(t, own.received_at) BETWEEN 0 AND 10 FOR t IN defined.times]),
            2000,
            0
        ) AS waited_ms
    FROM overlapping AS own
    LEFT JOIN defined ON own.log_id = defined.log_id AND own.definition = defined.name;

-- Each client in the table named `asked`, with its `role` in the span:
--   `control_plane`;
--   `node`: the kubelet or the API server of one node among several, which speaks only for itself;
--   `flood`: it asked three times as much as in any usual cluster, very fast or several at a time;
--   `installer`: one of those, or another program of the same user that was done before the end;
--   `bystander`: any other. What it waited for held nobody else up.
CREATE MACRO _clients_in(spans, asked) AS TABLE
    WITH clients AS (
        SELECT
            span,
            user_name,
            client_name,
            count(*) AS request_count,
            sum(waited_ms) AS all_waits_ms,
            min(received_at) AS from_ts,
            max(answered_at) AS to_ts,
            max(answered_at) FILTER (is_slow) AS slow_until,
            min({ 'source_id': source_id, 'line_number': line_number }) AS example
        FROM query_table(asked)
        GROUP BY span, user_name, client_name
    ),

    compared AS (
        SELECT
            clients.*,
            own.node_count,
            len(own.installers) = 0 OR list_contains(own.installing_users, clients.user_name)
                AS is_installing_user,
            list_contains(own.installers, clients.client_name) AS is_installer,
            _elapsed_s(clients.slow_until, own.to_ts) < 0.5 AS is_slow_at_end,
            1000 * _elapsed_s(clients.from_ts, clients.to_ts) AS busy_ms,
            max(clients.request_count) FILTER (NOT own.is_delayed)
                OVER (PARTITION BY own.phase, clients.client_name) AS usual_count
        FROM clients
        INNER JOIN query_table(spans) AS own ON clients.span = own.span
    )

    SELECT
        *,
        CASE
            WHEN node_count > 1 AND regexp_matches(user_name, '^system:(?:node:|apiserver$)')
                THEN 'node'
            WHEN _is_control_plane(user_name, client_name) THEN 'control_plane'
            WHEN is_installer AND is_installing_user THEN 'installer'
            -- Requests that have merely piled up behind something last about as long as the pile.
            WHEN
                request_count >= greatest(10, 3 * usual_count)
                AND busy_ms >= 3 * all_waits_ms / request_count
                AND (all_waits_ms >= 2 * busy_ms OR request_count >= greatest(busy_ms / 10, 100))
                THEN 'flood'
            WHEN is_installer OR (is_installing_user AND is_slow_at_end IS NOT TRUE)
                THEN 'installer'
            ELSE 'bystander'
        END AS role
    FROM compared;

-- What the slow requests in the table named `asked` have waited for. That goes by what else their
-- server did meanwhile.
CREATE MACRO _waits_in(asked) AS TABLE
    WITH requested AS NOT MATERIALIZED (
        SELECT * FROM query_table(asked)
    ),

    -- What comes or ends at about the same time as the request itself says nothing.
    slow AS MATERIALIZED (
        SELECT
            *,
            _after(answered_at, -waited_ms) AS waited_from,
            _after(waited_from, least(waited_ms / 4, _slow_ms())) AS inner_from,
            _after(answered_at, -least(waited_ms / 4, _slow_ms())) AS inner_to
        FROM requested
        WHERE is_slow
    ),

    moments AS (
        SELECT
            span,
            log_id,
            unnest([received_at, answered_at]) AS ts,
            unnest([is_slow AND mutating_webhooks IS NULL AND (is_read OR is_write), FALSE])
                AS is_joining,
            unnest([FALSE, status < 500 AND (is_slow OR (is_write AND status < 300))])
                AS is_release,
            unnest([FALSE, is_quick_write]) AS is_quick
        FROM requested
        WHERE span IN (SELECT span FROM slow)
    ),

    counted AS MATERIALIZED (
        SELECT
            span,
            log_id,
            time_bucket(INTERVAL 10 MILLISECOND, ts) AS tick,
            sum(count(*)) OVER so_far AS moment_count,
            sum(count_if(is_joining)) OVER so_far AS joining_count,
            sum(count_if(is_release)) OVER so_far AS release_count,
            sum(count_if(is_quick)) OVER so_far AS quick_count
        FROM moments
        GROUP BY span, log_id, tick
        WINDOW so_far AS (PARTITION BY span, log_id ORDER BY tick ROWS UNBOUNDED PRECEDING)
    ),

    -- A webhook is called for some kinds of object only. So all the writes of one kind are slow,
    -- while other kinds are stored in a third of the time, and no controller waits for a read.
    kinds AS (
        SELECT
            span,
            log_id,
            kind_id,
            min(waited_from) AS first_at,
            max(answered_at) AS last_at,
            min(waited_ms) AS least_ms
        FROM slow
        WHERE is_work AND is_write AND status < 500
        GROUP BY span, log_id, kind_id
        HAVING count(*) >= 3
    ),

    singled_out AS (
        SELECT
            kinds.span,
            kinds.kind_id,
            TRUE AS is_singled_out
        FROM requested AS other
        INNER JOIN kinds
            ON
                other.span = kinds.span AND other.log_id = kinds.log_id
                AND other.received_at BETWEEN kinds.first_at AND kinds.last_at
        GROUP BY kinds.span, kinds.kind_id
        HAVING
            count_if(other.is_quick_write AND other.waited_ms < kinds.least_ms / 3) >= 2
            AND count_if(other.is_quick_write AND other.kind_id = kinds.kind_id) = 0
            AND count_if(
                other.role IN ('control_plane', 'node') AND (other.is_read OR other.is_lease)
                AND other.waited_ms > kinds.least_ms / 2
            ) = 0
    ),

    judged AS (
        SELECT
            slow.*,
            later.moment_count = earlier.moment_count AS is_still,
            -- On a busy host, short waits overlap by chance.
            later.release_count = earlier.release_count
            AND later.joining_count > earlier.joining_count
            AND slow.waited_ms >= 5 * _slow_ms() AS is_held,
            later.quick_count > earlier.quick_count
            AND later.joining_count = earlier.joining_count AS is_overtaken,
            singled_out.is_singled_out
        FROM slow
        ASOF INNER JOIN counted AS earlier
            ON
                slow.span = earlier.span AND slow.log_id = earlier.log_id
                AND slow.inner_from >= earlier.tick
        ASOF INNER JOIN counted AS later
            ON slow.span = later.span AND slow.log_id = later.log_id AND slow.inner_to >= later.tick
        LEFT JOIN singled_out ON slow.span = singled_out.span AND slow.kind_id = singled_out.kind_id
    ),

    signed AS (
        SELECT
            *,
            -- One client's writes stand still for a webhook too.
            count(DISTINCT user_name) FILTER (is_still) OVER (PARTITION BY span) > 1
            AND bool_or(is_still AND is_read) OVER (PARTITION BY span) AS all_stood_still,
            unnest([
                if(is_work OR (is_renewal AND waited_ms >= 5 * _slow_ms()), 'slow', NULL),
                if(is_still AND all_stood_still, 'still', NULL),
                if(is_work AND NOT is_overtaken, 'stuck', NULL),
                if(is_work AND sets_up, 'awaited', NULL),
                if(is_work AND sets_up AND NOT is_still, 'others_served', NULL),
                if(is_held AND hook_ms < waited_ms / 2, 'held', NULL),
                CASE
                    WHEN NOT is_work THEN NULL
                    WHEN hook_ms >= _slow_ms() THEN 'hook_timed'
                    WHEN failed_open_webhooks IS NOT NULL THEN 'hook_called'
                    WHEN is_timed OR status >= 500 THEN NULL
                    WHEN mutating_webhooks IS NOT NULL AND (is_overtaken OR is_singled_out)
                        THEN 'hook_called'
                    WHEN is_singled_out THEN 'hook_unnamed'
                END
            ]) AS sign
        FROM judged
    )

    SELECT
        span,
        sign,
        CASE
            WHEN sign = 'hook_called' OR (sign = 'hook_timed' AND is_hook_named)
                THEN coalesce(failed_open_webhooks, mutating_webhooks)
        END AS culprit,
        waited_from AS from_ts,
        if(sign = 'hook_timed', _after(waited_from, hook_ms), answered_at) AS to_ts,
        words,
        source_id,
        line_number
    FROM signed
    WHERE sign IS NOT NULL;

-- The requests in the table named `asked` that failed, each from its first try until it got through
-- or was last tried. Controllers are refused in every start, so only their errors count.
CREATE MACRO _retries_in(spans, asked) AS TABLE
    WITH requested AS NOT MATERIALIZED (
        SELECT * FROM query_table(asked)
    ),

    failing AS (
        SELECT DISTINCT try_id FROM requested
        WHERE has_failed
    ),

    tries AS (
        SELECT
            requested.*,
            min(if(has_failed, NULL, received_at))
                OVER (PARTITION BY span, requested.try_id ORDER BY received_at DESC) AS passed_at
        FROM requested
        SEMI JOIN failing ON requested.try_id = failing.try_id
    ),

    failures AS MATERIALIZED (
        SELECT
            tries.*,
            own.phase,
            own.is_delayed,
            min(tries.received_at) OVER in_a_row AS first_at,
            count(*) OVER in_a_row AS try_count,
            tries.passed_at IS NULL
            AND coalesce(tries.user_name = own.ending_user, try_count >= 3) AS is_final
        FROM tries
        INNER JOIN query_table(spans) AS own ON tries.span = own.span
        WHERE
            tries.has_failed
            AND (tries.role = 'installer' OR (tries.is_work AND tries.status >= 429))
        WINDOW in_a_row AS (PARTITION BY tries.span, tries.try_id, tries.passed_at)
    ),

    usually_passing AS (
        SELECT DISTINCT
            own.phase,
            requested.try_id
        FROM requested
        INNER JOIN query_table(spans) AS own ON requested.span = own.span
        WHERE NOT own.is_delayed AND requested.is_write AND requested.status < 300
    ),

    signed AS (
        SELECT
            own.*,
            CASE
                WHEN own.is_hook_down THEN 'hook_down'
                WHEN own.is_refused THEN 'refused'
                WHEN own.status = 503 AND own.is_aggregated THEN 'api_down'
                ELSE 'failed'
            END AS failure,
            (own.phase, own.try_id) IN (FROM usually_passing) AS usually_passes
        FROM failures AS own
        -- A probe is turned away in usual clusters too, and for good.
        ANTI JOIN failures AS usual
            ON
                own.phase = usual.phase AND own.try_id = usual.try_id
                AND NOT usual.is_delayed AND usual.passed_at IS NULL
        WHERE own.is_write OR own.try_count >= 3
    )

    SELECT
        span,
        unnest([failure, 'work', if(usually_passes AND is_final, 'usually_passes', NULL)]) AS sign,
        if(sign IN ('hook_down', 'refused'), coalesce(refused_by, user_name), NULL) AS culprit,
        first_at AS from_ts,
        coalesce(passed_at, answered_at) AS to_ts,
        is_final,
        words,
        source_id,
        line_number
    FROM signed;

-- The times in which a server had no request, by the table named `asked`.
CREATE MACRO _silences_in(spans, asked) AS TABLE
    WITH arrivals AS (
        SELECT
            span,
            log_id,
            received_at AS ts
        FROM query_table(asked)
        UNION ALL
        SELECT
            own.span,
            _logs.log_id,
            unnest([
                greatest(_after(own.from_ts, -_quiet_ms()), _logs.started_at + _logs.shift),
                greatest(
                    least(_after(own.to_ts, _quiet_ms()), _logs.ended_at + _logs.shift), own.to_ts
                )
            ]) AS ts
        FROM query_table(spans) AS own
        INNER JOIN _logs ON own.cluster_id = _logs.cluster_id AND _logs.component = 'audit'
        WHERE _logs.ended_at + _logs.shift > own.from_ts
    ),

    silences AS (
        SELECT
            span,
            log_id,
            lag(ts) OVER (PARTITION BY span, log_id ORDER BY ts) AS from_ts,
            ts AS to_ts
        FROM arrivals
        QUALIFY _elapsed_s(from_ts, to_ts) >= 2
    ),

    -- A leader renews its lease every 2 s. And when a server wakes, all who waited come at once.
    judged AS (
        SELECT
            silences.*,
            1000 * _elapsed_s(silences.from_ts, silences.to_ts) AS silent_ms,
            bool_or(next.is_renewal) AS is_leaders,
            list(DISTINCT if(next.is_lease, 'lease', next.role))
            FILTER (_elapsed_s(silences.to_ts, next.received_at) < 0.1) AS at_once,
            min({ 'source_id': next.source_id, 'line_number': next.line_number }) AS example
        FROM query_table(asked) AS next
        RIGHT JOIN silences
            ON
                next.span = silences.span AND next.log_id = silences.log_id
                AND next.received_at BETWEEN silences.to_ts AND silences.to_ts + INTERVAL 1 SECOND
        GROUP BY silences.span, silences.log_id, silences.from_ts, silences.to_ts
    )

    SELECT
        span,
        CASE
            WHEN is_leaders AND silent_ms > 2500 THEN 'silent'
            WHEN list_has_all(at_once, ['lease', 'installer']) AND NOT is_leaders THEN 'silent'
            WHEN silent_ms > _quiet_ms() THEN 'unwatched'
            WHEN silent_ms > 2500 AND list_contains(at_once, 'installer') THEN 'unwatched'
        END AS sign,
        from_ts,
        to_ts,
        example['source_id'] AS source_id,
        example['line_number'] AS line_number
    FROM judged;

-- All the signs in the audit logs of the table named `spans`.
CREATE MACRO _audit_signs(spans) AS TABLE
    -- What begins in a span, such as a silence, can show its nature only just outside.
    WITH widened AS (
        SELECT
            span,
            cluster_id,
            _after(from_ts, -_quiet_ms()) AS from_ts,
            _after(to_ts, _quiet_ms()) AS to_ts
        FROM query_table(spans)
    ),

    audited AS MATERIALIZED (
        SELECT
            span,
            log_id,
            user_name,
            client_name,
            received_at,
            answered_at,
            waited_ms,
            status,
            source_id,
            line_number,
            hash(user_name, verb, url) AS try_id,
            hash(user_name, resource, namespace) AS kind_id,
            waited_ms >= _slow_ms() AS is_slow,
            verb IN ('get', 'list') AS is_read,
            -- Reviews and tokens are created, but not stored.
            verb IN ('create', 'update', 'patch', 'delete') AND NOT ends_with(resource, 'reviews')
            AND coalesce(subresource, '') != 'token' AND NOT is_long_running AS is_write,
            (resource = 'leases') IS TRUE AS is_lease,
            is_lease AND is_write AND coalesce(namespace, '') != 'kube-node-lease'
            AND user_name != 'system:apiserver' AND _is_control_plane(user_name, client_name)
                AS is_renewal,
            (resource = 'events') IS TRUE AS is_event,
            -- Any other write may change nothing, and so never reach etcd.
            is_write AND status < 300 AND (verb = 'create' OR is_lease) AND NOT is_slow
                AS is_quick_write,
            (status IN (400, 401, 403, 422) AND resource IS NOT NULL) OR refused_by IS NOT NULL
                AS is_refused,
            (is_refused OR status >= 429 OR (status = 404 AND verb = 'create')) IS TRUE
                AS has_failed,
            starts_with(reason, 'failed calling') AS is_hook_down,
            url LIKE '/apis/%.%' AS is_aggregated,
            refused_by,
            mutating_webhooks,
            failed_open_webhooks,
            total_ms IS NOT NULL AS is_timed,
            coalesce(mutating_webhook_ms, 0) + coalesce(validating_webhook_ms, 0) AS hook_ms,
            failed_open_webhooks IS NOT NULL OR mutating_webhook_ms > hook_ms / 2 AS is_hook_named,
            CASE
                WHEN is_slow OR has_failed
                    THEN format('{} {} by {}, with status {}', verb, url, user_name, status)
            END AS words
        FROM _requests_in('widened')
    ),

    clients AS MATERIALIZED (
        SELECT * FROM _clients_in(spans, 'audited')
    ),

    asked AS NOT MATERIALIZED (
        SELECT
            audited.*,
            clients.role,
            -- An installer can wait for what the controllers make, but not for a lease or an event.
            clients.role IN ('installer', 'control_plane')
            AND NOT audited.is_lease AND NOT audited.is_event AS is_work,
            clients.role = 'installer' OR clients.user_name = 'system:apiserver' AS sets_up
        FROM audited
        INNER JOIN clients
            ON
                audited.span = clients.span
                AND audited.user_name IS NOT DISTINCT FROM clients.user_name
                AND audited.client_name IS NOT DISTINCT FROM clients.client_name
    ),

    -- Who sets a cluster up goes on working from one write to the next, if that comes soon.
    work AS (
        SELECT
            span,
            _after(answered_at, -waited_ms) AS from_ts,
            lead(received_at) OVER (PARTITION BY span, client_name ORDER BY received_at) AS next_at,
            greatest(
                answered_at, if(sets_up AND _elapsed_s(answered_at, next_at) < 0.5, next_at, NULL)
            ) AS to_ts
        FROM asked
        WHERE is_work AND (is_slow OR (is_write AND sets_up))
    )

    SELECT
        * EXCLUDE (next_at),
        'work' AS sign
    FROM work
    UNION ALL BY NAME
    SELECT
        span,
        'flood' AS sign,
        client_name AS culprit,
        from_ts,
        to_ts,
        _counted(request_count, 'request') AS words,
        example['source_id'] AS source_id,
        example['line_number'] AS line_number
    FROM clients
    WHERE role = 'flood'
    UNION ALL BY NAME
    SELECT * FROM _waits_in('asked')
    UNION ALL BY NAME
    SELECT * FROM _retries_in(spans, 'asked')
    UNION ALL BY NAME
    SELECT * FROM _silences_in(spans, 'asked');

-- What clients did in each row of the table named `spans`, by the requests in `audited`.
-- Each row is a `sign`, with the stretch of time that it covers:
--   `flood`: one client repeated the same reads, several at a time;
--   `crowded`: a slow request of any other client;
--   `refused`: from a refusal until the same request got through, or was last tried;
--   `hook_down`, `failed`: the same, where a webhook could not be called, or for another error;
--   `silent`: no request came for 3 s, though leaders renew their leases every 2 s.
-- uses: _elapsed_s
CREATE OR REPLACE MACRO _clients_in(spans, audited) AS TABLE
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

    SELECT -- noqa: AM07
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
    WHERE is_renewed AND received_at > last_at + INTERVAL 3 SECOND

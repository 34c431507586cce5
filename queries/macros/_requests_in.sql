-- The audited requests that overlap each row of the table named `spans`, from `from_ts` to `to_ts`.
-- A long-running one is only a moment. `waited_from` leaves out the 2 s that the server sleeps on
-- purpose before it creates a custom resource whose definition has just been written.
-- uses: _logs, requests, _after, _slow_ms
CREATE OR REPLACE MACRO _requests_in(spans) AS TABLE
    WITH audited AS MATERIALIZED (
        SELECT
            own.span,
            own.from_ts - _logs.shift AS own_from,
            own.to_ts - _logs.shift AS own_to,
            _logs.log_id,
            _logs.shift
        FROM query_table(spans) AS own -- noqa: RF02
        INNER JOIN _logs ON own.run_id = _logs.cluster_id AND _logs.component = 'audit'
    ),

    defined AS (
        SELECT
            stored.log_id,
            stored.name,
            stored.received_at
        FROM requests AS stored
        SEMI JOIN audited ON stored.log_id = audited.log_id
        WHERE stored.resource = 'customresourcedefinitions' AND stored.verb NOT IN ('get', 'watch')
    ),

    overlapping AS (
        SELECT
            audited.span,
            audited.shift,
            stored.* EXCLUDE (user_agent, client_ip), -- noqa: RF02
            if(stored.is_long_running, 0, coalesce(stored.duration_ms, 0)) AS took_ms
        FROM requests AS stored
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
    FROM timed

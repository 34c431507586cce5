-- For the runs in the table named `shown`, what the timeline has besides the server's messages:
-- single slow requests, and what etcd and the controllers did. Of what is slow, it keeps the 20
-- longest of each kind.
-- uses: _logs, held_requests, stored_component_events, stored_traces, _is_stream, _requests_in,
--   _shortened
CREATE OR REPLACE MACRO _beside(shown) AS TABLE
    WITH own_runs AS MATERIALIZED (
        SELECT
            run_id,
            run_id AS span,
            started_at AS from_ts,
            started_at + INTERVAL 1 YEAR AS to_ts
        FROM query_table(shown)
    ),

    own_traces AS MATERIALIZED (
        SELECT stored.* FROM stored_traces AS stored
        SEMI JOIN own_runs ON stored.run_id = own_runs.run_id
        WHERE
            stored.is_request AND stored.duration_ms IS NOT NULL
            AND NOT _is_stream(stored.verb, stored.url)
    ),

    happenings AS (
        SELECT
            own_traces.run_id,
            own_traces.seq,
            own_traces.ts,
            'request' AS what,
            own_traces.duration_ms,
            concat_ws(' ', own_traces.verb, own_traces.url, 'by ' || own_traces.client_name)
                AS detail
        FROM own_traces
        ANTI JOIN held_requests
            ON own_traces.run_id = held_requests.run_id AND own_traces.seq = held_requests.seq
        UNION ALL BY NAME
        -- 500 ms is where the server's own traces begin.
        SELECT
            audited.span AS run_id,
            audited.answered_at AS ts,
            'request' AS what,
            audited.took_ms AS duration_ms,
            concat_ws(' ', audited.verb, audited.url, 'by ' || audited.client_name) AS detail,
            'audit' AS component
        FROM _requests_in('own_runs') AS audited
        ANTI JOIN own_traces ON audited.audit_id = own_traces.audit_id
        WHERE audited.took_ms - audited.slept_ms >= 500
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
                ELSE coalesce(stored.subject, _shortened(stored.message))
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
    WHERE place <= 20

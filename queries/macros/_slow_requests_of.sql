-- The slow requests of the runs in the table named `source`, each once: those that a server traced,
-- and those that only its cluster's audit log has. `ts` is when they ended.
-- uses: stored_traces, _is_stream, _requests_in
CREATE OR REPLACE MACRO _slow_requests_of(source) AS TABLE
    WITH lives AS MATERIALIZED (
        SELECT
            run_id,
            run_id AS span,
            started_at AS from_ts,
            started_at + INTERVAL 1 YEAR AS to_ts
        FROM query_table(source)
    ),

    own_traces AS MATERIALIZED (
        SELECT stored.* FROM stored_traces AS stored
        SEMI JOIN lives ON stored.run_id = lives.run_id
        WHERE
            stored.is_request AND stored.duration_ms IS NOT NULL
            AND NOT _is_stream(stored.verb, stored.url)
    )

    SELECT
        run_id,
        seq,
        ts,
        duration_ms,
        concat_ws(' ', verb, url, 'by ' || client_name) AS detail
    FROM own_traces
    UNION ALL BY NAME
    -- 500 ms is where the server's own traces begin.
    SELECT
        audited.span AS run_id,
        audited.answered_at AS ts,
        audited.took_ms AS duration_ms,
        concat_ws(' ', audited.verb, audited.url, 'by ' || audited.client_name) AS detail,
        'audit' AS component
    FROM _requests_in('lives') AS audited
    ANTI JOIN own_traces ON audited.audit_id = own_traces.audit_id
    WHERE audited.took_ms - audited.slept_ms >= 500

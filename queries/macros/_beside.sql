-- For the runs in the table named `shown`, what the timeline has besides the server's messages:
-- single slow requests, and what etcd and the controllers did. Of what is slow, it keeps the 20
-- longest of each kind.
-- uses: _logs, held_requests, stored_component_events, _shortened, _slow_requests_of
CREATE OR REPLACE MACRO _beside(shown) AS TABLE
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

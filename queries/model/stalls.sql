-- Slow requests, and the stalls in which several were held together.

-- Slow requests that end at most this far apart were released together.
CREATE MACRO _stall_gap_s() AS 0.01::DOUBLE;

-- row: a slow request, beside those of its run that ended just before and after it
-- column run_id: the run
-- column seq: its trace
-- column ts: when it ended
-- column duration_ms: how long it took
-- column resource: what it was about
-- column client_name: who sent it
-- column follows: whether another ended at most 10 ms before
-- column is_followed: whether another ended at most 10 ms after
CREATE VIEW releases AS
SELECT
    run_id,
    seq,
    ts,
    duration_ms,
    resource,
    client_name,
    coalesce(_elapsed_s(lag(ts) OVER in_time, ts) <= _stall_gap_s(), FALSE) AS follows,
    coalesce(_elapsed_s(ts, lead(ts) OVER in_time) <= _stall_gap_s(), FALSE) AS is_followed
FROM traces
WHERE is_request AND NOT is_long_running
WINDOW in_time AS (PARTITION BY run_id ORDER BY ts, seq);

-- row: a slow request that was released within 10 ms of another of its run
-- column run_id: the run
-- column released_at: the time of the first request of its stall
-- column seq: its trace
-- column duration_ms: how long it took
-- column resource: what it was about
-- column client_name: who sent it
CREATE TABLE held_requests AS
SELECT
    run_id,
    max(if(follows, NULL, ts)) OVER (PARTITION BY run_id ORDER BY ts, seq) AS released_at,
    seq,
    duration_ms,
    resource,
    client_name
FROM releases
WHERE follows OR is_followed;

-- row: two or more requests' traces of one run, each at most 10 ms after the last
-- column run_id: the run
-- column released_at: the time of the first
-- column trace_count: how many there are
-- column longest_ms: the longest of them
-- column seq: the first of them in the log
CREATE TABLE stalls AS
SELECT
    run_id,
    released_at,
    count(*) AS trace_count,
    max(duration_ms) AS longest_ms,
    min(seq) AS seq
FROM held_requests
GROUP BY run_id, released_at;

-- row: a stall of a run that is no fragment, with the stalls of any run that it meets
-- column run_id: the run
-- column host: its host
-- column released_at: when the stall ended
-- column trace_count: its requests
-- column longest_ms: the longest of them
-- column met_at: the first of a row of stalls, each at most 10 ms after the last
CREATE VIEW meetings AS
WITH in_time AS (
    SELECT
        stalls.*,
        runs.host,
        lag(stalls.released_at) OVER (ORDER BY stalls.released_at) AS previous_at
    FROM stalls
    INNER JOIN runs ON stalls.run_id = runs.run_id
    -- A fragment can be a piece of another run's log, and would meet its own stalls.
    WHERE runs.start_kind != 'fragment'
)

SELECT
    run_id,
    host,
    released_at,
    trace_count,
    longest_ms,
    max(if(_elapsed_s(previous_at, released_at) <= _stall_gap_s(), NULL, released_at))
        OVER (ORDER BY released_at) AS met_at
FROM in_time;

-- row: a shown run that has traced a slow request
CREATE VIEW _slow_counts AS
WITH slow AS (
    SELECT
        run_id,
        count(*) AS request_count,
        max(duration_ms) AS longest_ms
    FROM traces
    WHERE is_request AND NOT is_long_running
    GROUP BY run_id
),

stalled AS (
    SELECT
        run_id,
        count(*) AS stall_count
    FROM stalls
    GROUP BY run_id
)

SELECT
    slow.*,
    stalled.stall_count
FROM slow
LEFT JOIN stalled ON slow.run_id = stalled.run_id;

-- The slow requests of the runs in the table named `source`, each once: those that a server traced,
-- and those that only its cluster's audit log has. `ts` is when they ended.
CREATE MACRO _slow_requests_of(source) AS TABLE
    WITH lives AS MATERIALIZED (
        SELECT
            run_id,
            run_id AS span,
            run_id AS cluster_id,
            started_at AS from_ts,
            started_at + INTERVAL 1 YEAR AS to_ts
        FROM query_table(source)
    ),

    own_traces AS MATERIALIZED (
        SELECT stored.* FROM stored_traces AS stored
        SEMI JOIN lives ON stored.run_id = lives.run_id
        WHERE stored.is_request AND stored.duration_ms IS NOT NULL AND NOT stored.is_long_running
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
    WHERE audited.waited_ms >= 500;

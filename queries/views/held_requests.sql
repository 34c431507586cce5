-- row: a slow request that was released within 10 ms of another of its run
-- column run_id: the run
-- column released_at: the time of the first request of its stall
-- column seq: its trace
-- column duration_ms: how long it took
-- column resource: what it was about
-- column client_name: who sent it
WITH requests AS (
    SELECT
        run_id,
        seq,
        ts,
        duration_ms,
        resource,
        client_name,
        coalesce(epoch_us(ts) - epoch_us(lag(ts) OVER in_time) <= 10000, FALSE) AS follows,
        coalesce(epoch_us(lead(ts) OVER in_time) - epoch_us(ts) <= 10000, FALSE) AS is_followed
    FROM traces
    WHERE is_request
    WINDOW in_time AS (PARTITION BY run_id ORDER BY ts, seq)
)

SELECT
    run_id,
    max(if(follows, NULL, ts)) OVER (PARTITION BY run_id ORDER BY ts, seq) AS released_at,
    seq,
    duration_ms,
    resource,
    client_name
FROM requests
WHERE follows OR is_followed

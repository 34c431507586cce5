-- row: a slow request, beside those of its run that ended just before and after it
-- column run_id: the run
-- column seq: its trace
-- column ts: when it ended
-- column duration_ms: how long it took
-- column resource: what it was about
-- column client_name: who sent it
-- column follows: whether another ended at most 10 ms before
-- column is_followed: whether another ended at most 10 ms after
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

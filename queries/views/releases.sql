-- row: a slow request, beside those of its run that ended just before and after it
-- column run_id: the run
-- column seq: its trace
-- column ts: when it ended
-- column duration_ms: how long it took
-- column resource: what it was about
-- column client_name: who sent it
-- column follows: whether another ended at most 10 ms before
-- column is_followed: whether another ended at most 10 ms after
-- uses: traces, _elapsed_s, _stall_gap_s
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
WINDOW in_time AS (PARTITION BY run_id ORDER BY ts, seq)

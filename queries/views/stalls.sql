-- row: two or more requests' traces of one run, each at most 10 ms after the last
-- column run_id: the run
-- column released_at: the time of the first
-- column trace_count: how many there are
-- column longest_ms: the longest of them
-- column seq: the first of them in the log
-- uses: held_requests
-- cached
SELECT
    run_id,
    released_at,
    count(*) AS trace_count,
    max(duration_ms) AS longest_ms,
    min(seq) AS seq
FROM held_requests
GROUP BY run_id, released_at

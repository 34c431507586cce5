-- row: a slow request that was released within 10 ms of another of its run
-- column run_id: the run
-- column released_at: the time of the first request of its stall
-- column seq: its trace
-- column duration_ms: how long it took
-- column resource: what it was about
-- column client_name: who sent it
-- uses: releases
SELECT
    run_id,
    max(if(follows, NULL, ts)) OVER (PARTITION BY run_id ORDER BY ts, seq) AS released_at,
    seq,
    duration_ms,
    resource,
    client_name
FROM releases
WHERE follows OR is_followed

-- row: a row of traces whose run is chosen
-- column elapsed_s: seconds from the run's `started_at` to `ts`
-- column is_long_running: a watch, `exec`, `log` or proxy, which is traced when its client hangs
--   up, and is never slow
-- uses: _runs, stored_traces, _elapsed_s, _is_stream
SELECT
    stored.*,
    _elapsed_s(runs.started_at, stored.ts) AS elapsed_s,
    _is_stream(stored.verb, stored.url) AS is_long_running
FROM stored_traces AS stored
INNER JOIN _runs AS runs ON stored.run_id = runs.run_id

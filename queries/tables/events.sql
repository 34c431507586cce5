-- row: a row of events whose run is chosen
-- column elapsed_s: seconds from the run's `started_at` to `ts`
-- uses: _runs, stored_events, _elapsed_s
SELECT
    stored.*,
    _elapsed_s(runs.started_at, stored.ts) AS elapsed_s
FROM stored_events AS stored
INNER JOIN _runs AS runs ON stored.run_id = runs.run_id

-- row: a row of allocations whose run is chosen
-- column elapsed_s: seconds from the run's `started_at` to `ts`
SELECT
    stored.*,
    (epoch_us(stored.ts) - epoch_us(runs.started_at)) / 1e6 AS elapsed_s
FROM stored_allocations AS stored
INNER JOIN runs ON stored.run_id = runs.run_id

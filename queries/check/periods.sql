-- row: one period
-- column period: `recent` or `baseline`
-- column run_count: its runs
-- column bootstrap_count: those that count in milestone statistics
-- column fatal_count: those that ended fatally
-- column last_run_id: the latest run
-- column fatal_run_id: the latest that ended fatally
-- uses: bootstraps, runs
SELECT
    runs.period,
    count(*) AS run_count,
    count(bootstraps.run_id) AS bootstrap_count,
    count(*) FILTER (runs.end_kind = 'fatal') AS fatal_count,
    arg_max(runs.run_id, (runs.started_at, runs.run_id)) AS last_run_id,
    arg_max(runs.run_id, (runs.started_at, runs.run_id)) FILTER (runs.end_kind = 'fatal')
        AS fatal_run_id
FROM runs
LEFT JOIN bootstraps ON runs.run_id = bootstraps.run_id
WHERE runs.period IS NOT NULL
GROUP BY runs.period

-- row: a flag that one of the runs printed, which takes `--v=1`
-- param run_ids VARCHAR[]: the runs
-- column run_id: the run
-- column flag: its name
-- column value: its value
-- uses: stored_events
SELECT
    run_id,
    regexp_extract(message, '^FLAG: (--[^=]*)', 1) AS flag,
    regexp_extract(message, '(?s)^[^=]*="?(.*?)"?\s*$', 1) AS value
FROM stored_events
WHERE list_contains($run_ids, run_id) AND starts_with(message, 'FLAG: --')
ORDER BY run_id, seq

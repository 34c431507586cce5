-- row: a file that holds a chosen run or another chosen log, or neither at all
-- uses: _logs, _runs, stored_sources
WITH holdings AS (
    SELECT
        source_id,
        unnest(run_ids) AS run_id
    FROM stored_sources
),

chosen AS (
    SELECT holdings.source_id
    FROM holdings
    SEMI JOIN _runs AS runs ON holdings.run_id = runs.run_id
    UNION
    SELECT holdings.source_id
    FROM holdings
    SEMI JOIN _logs ON holdings.run_id = _logs.log_id
)

SELECT stored.*
FROM stored_sources AS stored
LEFT JOIN chosen ON stored.source_id = chosen.source_id
WHERE stored.run_ids IS NULL OR chosen.source_id IS NOT NULL

-- row: the builds of one cohort and period that ended in one way
-- column cohort: the cohort, or ''
-- column period: `recent` or `baseline`
-- column ending: `passed`, `failed`, `aborted` for any other result, or `unknown` for none
-- column build_count: how many
-- uses: _builds
SELECT
    cohort,
    period,
    CASE
        WHEN outcome = 'failed' THEN 'failed'
        WHEN result IS NULL THEN 'unknown'
        ELSE coalesce(outcome, 'aborted')
    END AS ending,
    count(*) AS build_count
FROM _builds
WHERE period IS NOT NULL
GROUP BY ALL

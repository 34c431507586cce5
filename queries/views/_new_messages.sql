-- row: a template that a recent run prints, and no run of its cohort's baseline does
-- column cohort: the cohort, or ''
-- column template: the template
-- column run_id: the run
-- column severity: the gravest with which that run logged it
-- column event_count: how often it did
-- column first_at: the first time
-- column earliest: its first event, and where that is
-- uses: _runs, complaints, _gravity
-- cached
WITH printed AS MATERIALIZED (
    SELECT
        _runs.cohort,
        _runs.cohort_period,
        complaints.*
    FROM complaints
    INNER JOIN _runs ON complaints.run_id = _runs.run_id
    WHERE _runs.cohort_period IS NOT NULL
),

known AS (
    SELECT DISTINCT
        cohort,
        template
    FROM printed
    WHERE cohort_period = 'baseline'
),

with_baseline AS (
    SELECT DISTINCT cohort FROM _runs
    WHERE cohort_period = 'baseline'
)

SELECT
    printed.cohort,
    printed.template,
    printed.run_id,
    arg_max(printed.severity, _gravity(printed.severity)) AS severity,
    count(*) AS event_count,
    min(printed.ts) AS first_at,
    min({
        'seq': printed.seq, 'source_id': printed.source_id, 'line_number': printed.line_number
    }) AS earliest
FROM printed
ANTI JOIN known ON printed.cohort = known.cohort AND printed.template = known.template
SEMI JOIN with_baseline ON printed.cohort = with_baseline.cohort
GROUP BY printed.cohort, printed.template, printed.run_id

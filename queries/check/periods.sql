-- row: one cohort in one period
-- column cohort: the cohort, or ''
-- column period: `recent` or `baseline`
-- column run_count: its runs
-- column fatal_run_count: those that ended fatally
-- uses: _runs
SELECT
    cohort,
    cohort_period AS period,
    count(*) AS run_count,
    count(*) FILTER (end_kind = 'fatal') AS fatal_run_count
FROM _runs
WHERE cohort_period IS NOT NULL
GROUP BY cohort, cohort_period
ORDER BY cohort, cohort_period

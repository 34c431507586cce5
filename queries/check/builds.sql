-- row: the builds of one cohort in one period
-- column cohort: the cohort, or ''
-- column period: `recent` or `baseline`
-- column build_count: its builds that passed or failed
-- column failed_count: those that failed
-- column no_log_count: those of them that left no log
-- column is_presubmit: whether each of them tested a change
-- column build_id: the latest that failed
-- uses: _judged_builds
SELECT
    cohort,
    period,
    count(*) AS build_count,
    count(*) FILTER (outcome = 'failed') AS failed_count,
    count(*) FILTER (outcome = 'failed' AND run_count = 0) AS no_log_count,
    bool_and(build_type IS NOT DISTINCT FROM 'presubmit') AS is_presubmit,
    arg_max(build_id, (started_at, build_id)) FILTER (outcome = 'failed') AS build_id
FROM _judged_builds
WHERE period IS NOT NULL
GROUP BY cohort, period
ORDER BY cohort, period

-- row: the builds of one cohort in one period
-- column cohort: the cohort, or ''
-- column period: `recent` or `baseline`
-- column every_failed_count: its builds that failed, with all those of one change
-- column build_count: its builds that count
-- column failed_count: those that failed
-- column no_log_count: those of them that left no log
-- column no_folder_count: those that are known only by their runs' labels
-- column is_presubmit: whether each of them tested a change
-- column build_id: the latest that failed
-- uses: _builds, _judged_builds
SELECT
    _builds.cohort,
    _builds.period,
    count(*) FILTER (_builds.outcome = 'failed') AS every_failed_count,
    count(judged.build_id) AS build_count,
    count(*) FILTER (judged.outcome = 'failed') AS failed_count,
    count(*) FILTER (judged.outcome = 'failed' AND judged.run_count = 0) AS no_log_count,
    count(judged.build_id) - count(judged.path) AS no_folder_count,
    bool_and(_builds.build_type IS NOT DISTINCT FROM 'presubmit') AS is_presubmit,
    arg_max(judged.build_id, (judged.started_at, judged.build_id))
    FILTER (judged.outcome = 'failed') AS build_id
FROM _builds
LEFT JOIN _judged_builds AS judged ON _builds.build_id = judged.build_id
WHERE _builds.period IS NOT NULL AND _builds.outcome IS NOT NULL
GROUP BY _builds.cohort, _builds.period
ORDER BY _builds.cohort, _builds.period

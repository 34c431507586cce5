-- row: a build of the history that passed or failed, in the order of time
-- column cohort: its cohort, or ''
-- column id: the build
-- column period: `recent`, `baseline`, or NULL for an older one
-- column night: its night
-- column started_at: when it started
-- column change: the change that it tested, if it is a presubmit build
-- column counts: false if a later build tested the same change
-- column has_failed: whether it failed
-- column has_log: whether it left an API server's log
-- column has_folder: false if it is known only by its runs' labels
-- column labels: its labels and version, as JSON
-- uses: _builds, _judged_builds, _runs
WITH versions AS (
    SELECT
        build_id,
        arg_min(version, (started_at, run_id)) AS version
    FROM _runs
    GROUP BY build_id
)

SELECT
    _builds.cohort,
    _builds.build_id AS id,
    _builds.period,
    _builds.night,
    _builds.started_at,
    if(_builds.build_type = 'presubmit', coalesce(_builds.change, _builds.build_id), NULL)
        AS change,
    judged.build_id IS NOT NULL AS counts,
    _builds.outcome = 'failed' AS has_failed,
    _builds.run_count > 0 AS has_log,
    _builds.path IS NOT NULL AS has_folder,
    to_json(map_concat(_builds.labels, map(['version'], [versions.version])))::VARCHAR AS labels
FROM _builds
LEFT JOIN _judged_builds AS judged ON _builds.build_id = judged.build_id
LEFT JOIN versions ON _builds.build_id = versions.build_id
WHERE _builds.is_in_history AND _builds.outcome IS NOT NULL
ORDER BY _builds.cohort, _builds.night, _builds.started_at, _builds.build_id

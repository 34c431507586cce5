-- row: a cluster that `check` counts, in the order of time. One that lives on counts once in each
--   period.
-- column cohort: its cohort, or ''
-- column id: its first run in that period
-- column period: `recent`, `baseline`, or NULL for an older one
-- column night: its night
-- column started_at: when that run started
-- column change: the change that it tested, if it is of a presubmit build
-- column build_id: its build
-- column minor_version: its minor version
-- column can_lack: whether it counts in milestone statistics, and was not cut short
-- column fatal_run_id: the latest of its runs that ended fatally
-- column labels: its labels, version and host, as JSON
-- uses: _judged_clusters, _judged_runs
WITH crashes AS (
    SELECT
        case_id,
        arg_max(run_id, (started_at, run_id)) AS run_id
    FROM _judged_runs
    WHERE end_kind = 'fatal'
    GROUP BY case_id
)

SELECT
    runs.cohort,
    runs.run_id AS id,
    runs.cohort_period AS period,
    runs.night,
    runs.started_at,
    judged.change,
    runs.build_id,
    runs.minor_version,
    coalesce(judged.is_bootstrap AND NOT judged.is_cut_short AND runs.run_id = judged.run_id, FALSE)
        AS can_lack,
    crashes.run_id AS fatal_run_id,
    to_json(map_concat(runs.labels, map(['version', 'host'], [runs.version, runs.host])))::VARCHAR
        AS labels
FROM _judged_runs AS runs
LEFT JOIN _judged_clusters AS judged ON runs.cluster_id = judged.run_id
LEFT JOIN crashes ON runs.run_id = crashes.case_id
WHERE runs.run_id = runs.case_id
ORDER BY runs.cohort, runs.night, runs.started_at, runs.run_id

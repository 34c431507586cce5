-- row: the one day before which no run or build can change a finding
-- param jobs VARCHAR[]: the jobs that count even if they are retired; a NULL stands for all
-- column day: that day; NULL if no run is chosen
-- uses: stored_builds, stored_runs, _cohort, _is_chosen
WITH both_kinds AS (
    SELECT
        TRUE AS is_run,
        labels,
        version,
        minor_version,
        host,
        started_at
    FROM stored_runs
    UNION ALL BY NAME
    SELECT
        FALSE AS is_run,
        labels,
        started_at
    FROM stored_builds
),

days AS (
    SELECT DISTINCT
        is_run,
        _cohort(both_kinds, NULL) AS cohort,
        labels['job'] AS job,
        labels['branch'] AS branch,
        started_at::DATE AS day,
        started_at >= getvariable('recent_from') AS is_recent
    FROM both_kinds
    WHERE _is_chosen(both_kinds) AND started_at < getvariable('recent_to')
),

-- A build with no log, or a run with no type, takes its cohort from others of its job and branch.
judged AS (
    SELECT
        *,
        greatest(
            max(day) OVER (PARTITION BY cohort),
            max(day) FILTER (job IS NOT NULL) OVER (PARTITION BY job, branch)
        ) + to_days(getvariable('baseline_days') + 2) < max(day) FILTER (is_run) OVER ()
            AS is_retired,
        dense_rank() OVER (PARTITION BY is_run, cohort, is_recent ORDER BY day DESC) AS day_number
    FROM days
)

-- A job's rhythm is read from four weeks.
SELECT if(bool_or(is_run), min(day) - 1, NULL) AS day
FROM judged
WHERE
    (is_recent OR day_number <= greatest(getvariable('history_days'), 29))
    AND (is_retired IS NOT TRUE OR list_contains($jobs, job) OR list_count($jobs) < len($jobs))

-- row: a build that has a chosen run, or that has no run and is chosen itself
-- column run_count: its runs
-- column cohort: that of its first run. With no run it takes that of the job's build before it,
--   unless it has all the labels itself.
-- column outcome: `failed`, `passed`, or NULL for one that was aborted or has not ended
-- column is_cut_short: whether it was aborted, or has not ended
-- column day_number: counts back the days with builds of its cohort
-- column period: its period among the builds of its cohort
-- column is_in_history: whether it is recent, or no older than `check` looks back
-- column night: its night
-- uses: _build_types, _runs, stored_build_runs, stored_builds, stored_runs, _cohort, _is_chosen,
--   _is_failure, _is_in_history, _night, _period
-- cached
WITH sizes AS MATERIALIZED (
    SELECT
        links.build_id,
        count(*) AS run_count,
        arg_min(stored_runs.version, stored_runs.started_at) AS version,
        arg_min(stored_runs.minor_version, stored_runs.started_at) AS minor_version
    FROM stored_runs
    INNER JOIN stored_build_runs AS links ON stored_runs.run_id = links.run_id
    GROUP BY links.build_id
),

first_runs AS (
    SELECT
        build_id,
        arg_min(cohort, (started_at, run_id)) AS cohort
    FROM _runs
    GROUP BY build_id
),

-- For --where, a build with no log has the version that its job had last.
like_runs AS (
    SELECT
        stored.*,
        coalesce(sizes.run_count, 0) AS run_count,
        last_value(sizes.version IGNORE NULLS) OVER earlier AS version,
        last_value(sizes.minor_version IGNORE NULLS) OVER earlier AS minor_version,
        NULL::VARCHAR AS host
    FROM stored_builds AS stored
    LEFT JOIN sizes ON stored.build_id = sizes.build_id
    WINDOW earlier AS (
        PARTITION BY stored.job, stored.branch, stored.build_type
        ORDER BY stored.started_at, stored.build_id
    )
),

chosen AS (
    SELECT
        like_runs.* EXCLUDE (version, host, minor_version), -- noqa: RF02
        coalesce(
            first_runs.cohort,
            if(
                list_has_all(map_keys(like_runs.labels), getvariable('cohort_labels')),
                NULL,
                last_value(first_runs.cohort IGNORE NULLS) OVER earlier
            ),
            _cohort(like_runs, _build_types.usual_type) -- noqa: RF02
        ) AS cohort
    FROM like_runs
    INNER JOIN _build_types ON like_runs.build_id = _build_types.build_id
    LEFT JOIN first_runs ON like_runs.build_id = first_runs.build_id
    WHERE
        first_runs.build_id IS NOT NULL
        OR (like_runs.run_count = 0 AND _is_chosen(like_runs)) -- noqa: RF02
    WINDOW earlier AS (
        PARTITION BY like_runs.job, like_runs.branch, like_runs.build_type
        ORDER BY like_runs.started_at, like_runs.build_id
    )
),

judged AS (
    SELECT
        *,
        -- Zuul writes no result, and uploads nothing before a build has ended.
        finished_at IS NOT NULL OR labels['pipeline'] IS NOT NULL AS has_ended,
        job IS NULL OR bool_or(run_count > 0) OVER (PARTITION BY cohort) AS should_have_log,
        bool_or(finished_at IS NOT NULL) OVER (PARTITION BY cohort) AS should_show_end,
        -- One that was still running at the last check has its result only now.
        if(
            finished_at BETWEEN getvariable('recent_from') AND getvariable('recent_to'),
            greatest(started_at, getvariable('recent_from')),
            started_at
        ) AS judged_at
    FROM chosen
)

SELECT
    * EXCLUDE (has_ended, should_have_log, should_show_end, judged_at),
    CASE
        WHEN _is_failure(result) THEN 'failed'
        WHEN regexp_matches(result, '^(SUCCE|PASS|OK$)') THEN 'passed'
        WHEN result IS NULL AND run_count > 0 THEN 'passed'
        WHEN result IS NULL AND has_ended AND should_have_log THEN 'failed'
    END AS outcome,
    coalesce(
        regexp_matches(result, 'ABORT|CANCEL'),
        path IS NOT NULL AND should_show_end AND NOT has_ended
    ) AS is_cut_short,
    dense_rank() OVER (
        PARTITION BY cohort, judged_at < getvariable('recent_from') ORDER BY judged_at::DATE DESC
    ) AS day_number,
    _period(judged_at, day_number) AS period,
    _is_in_history(judged_at, day_number) AS is_in_history,
    _night(judged_at) AS night
FROM judged

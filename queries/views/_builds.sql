-- row: a build that has a chosen run, or that has no run and is chosen itself
-- column run_count: its runs
-- column cohort: that of its first run. With no run, and so no version or host, it takes that of
--   the job's build before it, unless it has all the labels itself.
-- column outcome: `failed`, `passed`, or NULL for one that was aborted or has not ended
-- column period: its period among the builds of its cohort
-- uses: _build_types, _runs, stored_build_runs, stored_builds, _cohort, _is_chosen, _is_failure,
--   _period
-- cached
WITH sizes AS (
    SELECT
        build_id,
        count(*) AS run_count
    FROM stored_build_runs
    GROUP BY build_id
),

first_runs AS (
    SELECT
        build_id,
        arg_min(cohort, (started_at, run_id)) AS cohort
    FROM _runs
    GROUP BY build_id
),

like_runs AS (
    SELECT
        *,
        NULL::VARCHAR AS version,
        NULL::VARCHAR AS host,
        NULL::BIGINT AS minor_version
    FROM stored_builds
),

chosen AS (
    SELECT
        like_runs.* EXCLUDE (version, host, minor_version), -- noqa: RF02
        coalesce(sizes.run_count, 0) AS run_count,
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
    LEFT JOIN sizes ON like_runs.build_id = sizes.build_id
    LEFT JOIN first_runs ON like_runs.build_id = first_runs.build_id
    WHERE
        first_runs.build_id IS NOT NULL
        OR (sizes.build_id IS NULL AND _is_chosen(like_runs)) -- noqa: RF02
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
        bool_or(run_count > 0) OVER (PARTITION BY cohort) AS should_have_log,
        -- One that was still running at the last check has its result only now.
        if(
            finished_at BETWEEN getvariable('recent_from') AND getvariable('recent_to'),
            greatest(started_at, getvariable('recent_from')),
            started_at
        ) AS judged_at
    FROM chosen
)

SELECT
    * EXCLUDE (has_ended, should_have_log, judged_at),
    CASE
        WHEN _is_failure(result) THEN 'failed'
        WHEN regexp_matches(result, '^(SUCCE|PASS|OK$)') THEN 'passed'
        WHEN result IS NULL AND run_count > 0 THEN 'passed'
        WHEN result IS NULL AND has_ended AND should_have_log THEN 'failed'
    END AS outcome,
    _period(judged_at, dense_rank() OVER (
        PARTITION BY cohort, judged_at < getvariable('recent_from') ORDER BY judged_at::DATE DESC
    )) AS period
FROM judged

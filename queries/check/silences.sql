-- row: a cohort that has a baseline and no recent run
-- column cohort: the cohort, or ''
-- column run_id: its newest run
-- column newest_at: when that started
-- column is_retired: whether other runs went on for a whole baseline after that
-- column is_due: whether by its own rhythm it should have had a run
-- column job_goes_on: whether its job has recent runs in another cohort
-- column is_running: whether it has builds since then that have not ended, and all are recent
-- uses: _builds, _runs, _elapsed_s
WITH past AS MATERIALIZED (
    SELECT
        run_id,
        cohort,
        cohort_period,
        started_at,
        run_date,
        coalesce(labels['job'], '') AS job,
        coalesce(labels['build_type'] IN ('presubmit', 'postsubmit'), FALSE) AS needs_a_change
    FROM _runs
    WHERE started_at < getvariable('recent_to')
),

silent AS MATERIALIZED (
    SELECT
        cohort,
        arg_max(run_id, (started_at, run_id)) AS run_id,
        arg_max(job, (started_at, run_id)) AS job,
        bool_and(needs_a_change) AS needs_a_change,
        max(started_at) AS newest_at,
        min(started_at) AS oldest_at,
        -- A cohort shows a weekly rhythm once it has been there for a week.
        if(oldest_at < getvariable('recent_end') - INTERVAL 7 DAY, 7, 1) AS step_days
    FROM past
    GROUP BY cohort
    HAVING newest_at < getvariable('recent_from')
),

history AS MATERIALIZED (
    SELECT past.*
    FROM past
    SEMI JOIN silent ON past.cohort = silent.cohort
    QUALIFY dense_rank() OVER (PARTITION BY past.cohort ORDER BY past.run_date DESC) <= 28
),

pauses AS (
    SELECT
        cohort,
        _elapsed_s(lag(started_at) OVER (PARTITION BY cohort ORDER BY started_at), started_at)
            AS pause_s
    FROM history
),

longest_pauses AS (
    SELECT
        cohort,
        coalesce(max(pause_s), 0) AS pause_s
    FROM pauses
    GROUP BY cohort
),

-- The recent span, moved back by one to four weeks, or days.
earlier_spans AS (
    SELECT
        silent.cohort,
        getvariable('recent_from') - to_days(silent.step_days * steps.back) AS span_from,
        getvariable('recent_end') - to_days(silent.step_days * steps.back) AS span_to
    FROM silent
    CROSS JOIN range(1, 5) AS steps (back)
    -- People keep no timetable, so a day with no change is no sign.
    WHERE span_to > silent.oldest_at AND NOT silent.needs_a_change
),

habits AS (
    SELECT
        spans.cohort,
        count(DISTINCT spans.span_from) FILTER (history.run_id IS NOT NULL)
        / count(DISTINCT spans.span_from) AS busy_share
    FROM earlier_spans AS spans
    LEFT JOIN history
        ON
            spans.cohort = history.cohort
            AND spans.span_from <= history.started_at
            AND spans.span_to > history.started_at
    GROUP BY spans.cohort
),

running AS (
    SELECT
        _builds.cohort,
        bool_and(_builds.period IS NOT DISTINCT FROM 'recent') AS are_recent
    FROM _builds
    INNER JOIN silent ON _builds.cohort = silent.cohort
    WHERE
        _builds.started_at > silent.newest_at
        AND _builds.outcome IS NULL
        AND _builds.result IS NULL
    GROUP BY _builds.cohort
)

SELECT
    silent.cohort,
    silent.run_id,
    silent.newest_at,
    silent.newest_at + to_days(getvariable('baseline_days'))
    <= (SELECT max(past.started_at) FROM past) AS is_retired,
    coalesce(habits.busy_share >= 0.75, FALSE)
    OR _elapsed_s(silent.newest_at, getvariable('recent_end'))
    > 1.25 * longest_pauses.pause_s AS is_due,
    silent.job IN (
        SELECT past.job FROM past
        WHERE past.cohort_period = 'recent'
    ) AS job_goes_on,
    coalesce(running.are_recent, FALSE) AS is_running
FROM silent
INNER JOIN longest_pauses ON silent.cohort = longest_pauses.cohort
LEFT JOIN habits ON silent.cohort = habits.cohort
LEFT JOIN running ON silent.cohort = running.cohort
ORDER BY silent.cohort

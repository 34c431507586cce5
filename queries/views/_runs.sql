-- row: a run that --since, --until and --where leave, that `show` is about, or that `gate` judges
-- column build_id: its build
-- column is_gated: whether `gate` judges it. Then it is recent, in the cohort that it is held to.
-- column cohort: its cohort, or ''
-- column is_chosen: false if it is here only to be shown
-- column period: its period among all runs
-- column cohort_period: its period among the runs of its cohort
-- column night: its night, counted from the first recent one
-- column is_in_history: whether it is recent, or no older than `check` looks back
-- uses: _build_types, stored_build_runs, stored_runs, _cohort, _is_chosen, _is_in_history, _night,
--   _period
-- cached
WITH chosen AS (
    SELECT
        stored.*,
        links.build_id,
        list_contains(getvariable('gated_runs'), stored.run_id) AS is_gated,
        coalesce(
            list_extract(
                getvariable('gated_cohorts'),
                list_position(getvariable('gated_runs'), stored.run_id)
            ),
            -- With the whole row, this view takes a third longer.
            _cohort({
                'labels': stored.labels, 'version': stored.version,
                'minor_version': stored.minor_version, 'host': stored.host
            }, _build_types.usual_type)
        ) AS cohort,
        is_gated OR _is_chosen(stored) AS is_chosen -- noqa: RF02
    FROM stored_runs AS stored
    LEFT JOIN stored_build_runs AS links ON stored.run_id = links.run_id
    LEFT JOIN _build_types ON links.build_id = _build_types.build_id
    WHERE is_chosen OR list_contains(getvariable('shown_runs'), stored.run_id) -- noqa: RF02
),

earlier_days AS (
    SELECT
        cohort,
        run_date,
        dense_rank() OVER (ORDER BY run_date DESC) AS day_number,
        dense_rank() OVER (PARTITION BY cohort ORDER BY run_date DESC) AS cohort_day_number
    FROM chosen
    WHERE is_chosen AND NOT is_gated AND started_at < getvariable('recent_from')
    GROUP BY cohort, run_date
)

SELECT
    chosen.*,
    _period(chosen.started_at, earlier_days.day_number) AS period,
    if(chosen.is_gated, 'recent', _period(chosen.started_at, earlier_days.cohort_day_number))
        AS cohort_period,
    if(chosen.is_gated, 0, _night(chosen.started_at)) AS night,
    chosen.is_gated OR _is_in_history(chosen.started_at, earlier_days.cohort_day_number)
        AS is_in_history
FROM chosen
LEFT JOIN earlier_days
    ON chosen.cohort = earlier_days.cohort AND chosen.run_date = earlier_days.run_date

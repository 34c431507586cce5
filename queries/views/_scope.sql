-- row: a run of `_runs` whose events can matter. For `check` and `gate`, these are only the runs of
--   the history, in the cohorts that are on trial, or that have not been silent for a whole baseline.
-- column run_id: the run
-- column run_date: the date of its start
-- uses: _runs
-- cached
SELECT
    run_id,
    run_date
FROM _runs
QUALIFY NOT getvariable('is_check') OR is_in_history AND if(
    len(getvariable('gated_runs')) > 0,
    list_contains(getvariable('gated_cohorts'), cohort),
    bool_or(
        is_in_history AND started_at >= least(
            getvariable('recent_from'),
            getvariable('recent_end') - to_days(getvariable('baseline_days'))
        )
    ) OVER (PARTITION BY cohort)
)

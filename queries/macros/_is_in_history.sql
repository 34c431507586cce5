-- Whether a time is recent, or no older than `check` looks back. `day_number` is as for `_period`.
CREATE OR REPLACE MACRO _is_in_history(moment, day_number) AS
moment < getvariable('recent_to')
AND coalesce(
    moment >= getvariable('recent_from') OR day_number <= getvariable('history_days'), FALSE
)

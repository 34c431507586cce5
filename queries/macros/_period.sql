-- The period of a time. `day_number` counts back the days with runs before the recent ones.
CREATE OR REPLACE MACRO _period(moment, day_number) AS CASE
    WHEN moment >= getvariable('recent_to') THEN NULL
    WHEN moment >= getvariable('recent_from') THEN 'recent'
    WHEN day_number <= getvariable('baseline_days') THEN 'baseline'
END

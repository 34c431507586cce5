-- row: a run that --since, --until and --where leave
-- column period: `recent`, `baseline`, or NULL for a run that is neither
-- uses: stored_runs, _label
-- cached
WITH wanted AS (
    SELECT unnest(getvariable('wanted'), recursive := TRUE)
),

unwanted AS (
    SELECT stored.run_id
    FROM stored_runs AS stored
    CROSS JOIN wanted
    WHERE NOT coalesce(
        list_contains(wanted.accepted, _label(stored, wanted.label)) -- noqa: RF02
        OR (
            wanted.label = 'version'
            AND list_contains(wanted.accepted, 'v1.' || stored.minor_version)
        ),
        FALSE
    )
),

chosen AS (
    SELECT stored.*
    FROM stored_runs AS stored
    ANTI JOIN unwanted ON stored.run_id = unwanted.run_id
    WHERE stored.started_at >= getvariable('since') AND stored.started_at < getvariable('until')
),

baseline_days AS (
    SELECT DISTINCT run_date
    FROM chosen
    WHERE started_at < getvariable('recent_from')
    ORDER BY run_date DESC
    LIMIT getvariable('baseline_days')
)

SELECT
    chosen.*,
    CASE
        WHEN chosen.started_at >= getvariable('recent_to') THEN NULL
        WHEN chosen.started_at >= getvariable('recent_from') THEN 'recent'
        WHEN baseline_days.run_date IS NOT NULL THEN 'baseline'
    END AS period
FROM chosen
LEFT JOIN baseline_days ON chosen.run_date = baseline_days.run_date

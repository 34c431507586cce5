-- row: a template of a warning or error that a recent or a baseline run prints
-- column cohort: the run's cohort, or ''
-- column period: its period in that
-- column night: its night
-- column run_id: the run
-- column template: the template
-- column severity: the gravest with which that run logged it
-- column is_fatal: whether it ended the run
-- column event_count: how often it was logged
-- column first_at: the first time
-- column earliest: its first event, and where that is
-- column pattern: the same for templates that differ only in generated names
-- uses: _runs, complaints, _gravity, _patterns_of
-- cached
WITH printed AS MATERIALIZED (
    SELECT
        _runs.cohort,
        _runs.cohort_period AS period,
        _runs.night,
        complaints.run_id,
        complaints.template,
        arg_max(complaints.severity, _gravity(complaints.severity)) AS severity,
        bool_or(
            complaints.severity = 'fatal'
            OR list_contains(getvariable('fatal_kinds'), complaints.kind)
        ) AS is_fatal,
        count(*) AS event_count,
        min(complaints.ts) AS first_at,
        min({
            'seq': complaints.seq, 'source_id': complaints.source_id,
            'line_number': complaints.line_number
        }) AS earliest
    FROM complaints
    INNER JOIN _runs ON complaints.run_id = _runs.run_id
    WHERE _runs.cohort_period IS NOT NULL
    GROUP BY ALL
),

occasions AS ( -- noqa: ST03
    SELECT
        cohort,
        template,
        night AS occasion
    FROM printed
)

SELECT
    printed.*,
    patterns.pattern
FROM printed
INNER JOIN _patterns_of('occasions') AS patterns
    ON printed.cohort = patterns.cohort AND printed.template = patterns.template

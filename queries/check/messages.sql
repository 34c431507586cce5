-- row: a message that a cohort did not print on the first night of its baseline, the gravest first
-- column cohort: the cohort, or ''
-- column subject: its template or, if that varies in generated names, its pattern
-- column severity: the gravest with which it was logged
-- column first_night: the night on which it was first printed
-- column prints: for each cluster that counts and prints it, its `id`, and a `run_id` and `seq`
-- uses: _judged_runs, _messages, _runs, _gravity
WITH beginnings AS (
    SELECT
        cohort,
        min(night) AS night
    FROM _runs
    WHERE cohort_period = 'baseline'
    GROUP BY cohort
),

later AS MATERIALIZED (
    SELECT
        _messages.cohort,
        _messages.pattern,
        if(count(DISTINCT _messages.template) = 1, min(_messages.template), _messages.pattern)
            AS subject,
        arg_max(_messages.severity, _gravity(_messages.severity)) AS severity,
        bool_or(_messages.is_fatal) AS is_fatal,
        sum(_messages.event_count) AS event_count,
        min(_messages.night) AS first_night
    FROM _messages
    INNER JOIN beginnings ON _messages.cohort = beginnings.cohort
    GROUP BY _messages.cohort, _messages.pattern
    HAVING first_night > min(beginnings.night)
),

printers AS (
    SELECT
        later.*,
        runs.case_id,
        arg_min(
            { 'id': runs.case_id, 'run_id': runs.run_id, 'seq': _messages.earliest['seq'] },
            (runs.started_at, runs.run_id, _messages.earliest['seq'])
        ) AS print
    FROM _messages
    INNER JOIN later ON _messages.cohort = later.cohort AND _messages.pattern = later.pattern
    INNER JOIN _judged_runs AS runs ON _messages.run_id = runs.run_id
    GROUP BY ALL
)

SELECT
    cohort,
    subject,
    severity,
    first_night,
    list(print) AS prints
FROM printers
GROUP BY cohort, pattern, subject, severity, first_night, is_fatal, event_count
ORDER BY
    cohort ASC, is_fatal DESC, _gravity(severity) DESC, count(*) DESC, event_count DESC, subject ASC

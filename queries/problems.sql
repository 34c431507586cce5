-- question: Which warnings and errors do the runs print, less those of every healthy start?
-- row: one template in a cohort
-- param top INTEGER = 1000: how many to list for each cohort, the most widespread first
-- limit: top
-- column template: the message, with its variable parts masked
-- column severity: the gravest with which it was logged
-- column event_count: how often
-- column run_count: in how many runs
-- column first_at: the first time
-- column last_at: the latest time
-- column run_id: the run of an example
-- column run_name: its name
-- column path: the file of that example
-- column line_number: its line
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: A failed webhook call counts once. JSON logs do not mark most warnings.
WITH printed AS (
    SELECT
        _complaints.*,
        _cohort_job(runs.job) AS job,
        runs.cohort
    FROM _complaints
    INNER JOIN runs ON _complaints.run_id = runs.run_id
),

totals AS MATERIALIZED (
    SELECT
        job,
        cohort,
        template,
        arg_max(severity, _gravity(severity)) AS severity,
        count(*) AS event_count,
        count(DISTINCT run_id) AS run_count,
        min(ts) AS first_at,
        max(ts) AS last_at,
        max({
            'ts': coalesce(ts, '1970-01-01'), 'run_id': run_id, 'seq': seq,
            'source_id': source_id, 'line_number': line_number
        }) AS latest
    FROM printed
    GROUP BY job, cohort, template
    QUALIFY $top >= row_number() OVER (
        PARTITION BY cohort ORDER BY run_count DESC, event_count DESC, template ASC
    )
)

SELECT
    totals.template,
    totals.severity,
    totals.event_count,
    totals.run_count,
    totals.first_at,
    totals.last_at,
    runs.run_id,
    runs.run_name,
    stored_sources.path,
    totals.latest['line_number'] AS line_number,
    totals.job,
    totals.cohort
FROM totals
INNER JOIN runs ON totals.latest['run_id'] = runs.run_id
INNER JOIN stored_sources ON totals.latest['source_id'] = stored_sources.source_id
ORDER BY totals.cohort ASC, totals.run_count DESC, totals.event_count DESC, totals.template ASC

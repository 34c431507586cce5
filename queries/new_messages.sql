-- question: Which warnings and errors are new in the recent runs?
-- row: one template that a cohort's recent runs print and no run of its baseline does, not even
--   with another generated name in it
-- column template: the message, with its variable parts masked
-- column severity: the gravest with which it was logged
-- column event_count: how often
-- column run_count: in how many recent runs
-- column first_at: the first time
-- column run_id: the run of an example
-- column run_name: its name
-- column path: the file of that example
-- column line_number: its line
-- column seq: its event
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: With no baseline nothing is new, and against a small one much is.
WITH known AS (
    SELECT DISTINCT
        cohort,
        pattern
    FROM _messages
    WHERE period = 'baseline'
),

news AS (
    SELECT _messages.*
    FROM _messages
    ANTI JOIN known ON _messages.cohort = known.cohort AND _messages.pattern = known.pattern
    SEMI JOIN _periods ON _messages.cohort = _periods.cohort AND _periods.period = 'baseline'
),

new_templates AS MATERIALIZED (
    SELECT
        _cohort_job(runs.job) AS job,
        runs.cohort,
        news.template,
        arg_max(news.severity, _gravity(news.severity)) AS severity,
        sum(news.event_count)::BIGINT AS event_count,
        count(*) AS run_count,
        min(news.first_at) AS first_at,
        min({
            'started_at': runs.started_at, 'run_id': runs.run_id, 'run_name': runs.run_name,
            'event': news.earliest
        }) AS earliest
    FROM runs
    INNER JOIN news ON runs.run_id = news.run_id
    GROUP BY ALL
)

SELECT
    found.template,
    found.severity,
    found.event_count,
    found.run_count,
    found.first_at,
    found.earliest['run_id'] AS run_id,
    found.earliest['run_name'] AS run_name,
    stored_sources.path,
    found.earliest['event']['line_number'] AS line_number,
    found.earliest['event']['seq'] AS seq,
    found.job,
    found.cohort
FROM new_templates AS found
INNER JOIN stored_sources ON found.earliest['event']['source_id'] = stored_sources.source_id
ORDER BY found.cohort ASC, found.run_count DESC, found.event_count DESC, found.template ASC

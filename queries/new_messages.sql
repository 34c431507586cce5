-- question: Which warnings and errors are new in the recent runs?
-- row: one template that recent runs print and no run of their cohort's baseline does, not even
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
-- caveat: With no baseline nothing is new, and against a small one much is.
-- uses: _new_messages, _runs, stored_sources, _gravity, _split
-- pools
WITH new_templates AS MATERIALIZED (
    SELECT
        _split(news.cohort) AS split,
        news.template,
        arg_max(news.severity, _gravity(news.severity)) AS severity,
        sum(news.event_count)::BIGINT AS event_count,
        count(*) AS run_count,
        min(news.first_at) AS first_at,
        min({
            'started_at': _runs.started_at, 'run_id': _runs.run_id, 'run_name': _runs.run_name,
            'event': news.earliest
        }) AS earliest
    FROM _runs
    INNER JOIN _new_messages AS news ON _runs.run_id = news.run_id
    GROUP BY split, news.template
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
    found.split AS cohort
FROM new_templates AS found
INNER JOIN stored_sources ON found.earliest['event']['source_id'] = stored_sources.source_id
ORDER BY found.split ASC, found.run_count DESC, found.event_count DESC, found.template ASC

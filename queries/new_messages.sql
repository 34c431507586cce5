-- question: Which warnings and errors are new in the recent runs?
-- row: one template that recent runs print and no run of the baseline does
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
-- uses: complaints, runs, stored_sources, _gravity
WITH new_templates AS MATERIALIZED (
    SELECT
        complaints.template,
        arg_max(complaints.severity, _gravity(complaints.severity)) AS severity,
        count(*) AS event_count,
        count(DISTINCT complaints.run_id) AS run_count,
        min(complaints.ts) AS first_at,
        min({
            'started_at': runs.started_at, 'run_id': runs.run_id, 'seq': complaints.seq,
            'run_name': runs.run_name, 'source_id': complaints.source_id,
            'line_number': complaints.line_number
        }) AS earliest
    FROM complaints
    INNER JOIN runs ON complaints.run_id = runs.run_id
    WHERE
        runs.period IS NOT NULL
        AND (SELECT bool_or(fleet.period = 'baseline') FROM runs AS fleet)
    GROUP BY complaints.template
    HAVING bool_and(runs.period = 'recent')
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
    found.earliest['line_number'] AS line_number,
    found.earliest['seq'] AS seq
FROM new_templates AS found
INNER JOIN stored_sources ON found.earliest['source_id'] = stored_sources.source_id
ORDER BY found.run_count DESC, found.event_count DESC, found.template ASC

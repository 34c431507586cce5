-- question: Which requests were slowest?
-- row: one slow request
-- param top INTEGER = 100: how many to list
-- limit: top
-- column run_id: its run
-- column run_name: that run's name
-- column ts: when it ended
-- column elapsed_s: the same, from the start of the run
-- column duration_ms: how long it took
-- column verb: its verb
-- column resource: its resource
-- column url: its path
-- column client_name: who sent it
-- column audit_id: its id in the audit log
-- column path: the file that holds its trace
-- column line_number: the line
-- column job: its job
-- column cohort: its cohort
-- caveat: The server traces only requests above its threshold, so this is not API latency.
WITH longest AS MATERIALIZED (
    SELECT *
    FROM traces
    WHERE is_request AND NOT is_long_running
    ORDER BY duration_ms DESC, run_id ASC, seq ASC
    LIMIT $top
)

SELECT
    runs.run_id,
    runs.run_name,
    slowest.ts,
    slowest.elapsed_s,
    slowest.duration_ms,
    slowest.verb,
    slowest.resource,
    slowest.url,
    slowest.client_name,
    slowest.audit_id,
    slowest.path,
    slowest.line_number,
    runs.job,
    runs.cohort
FROM located('longest') AS slowest
INNER JOIN runs ON slowest.run_id = runs.run_id
ORDER BY slowest.duration_ms DESC, slowest.run_id ASC, slowest.seq ASC

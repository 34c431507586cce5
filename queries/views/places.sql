-- row: an event, and where to find it in the raw logs
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column path: its file
-- column line_number: its line in that file
-- uses: _runs, stored_events, stored_sources
SELECT
    stored_events.run_id,
    stored_events.seq,
    stored_events.ts,
    stored_sources.path,
    stored_events.line_number
FROM stored_events
INNER JOIN stored_sources ON stored_events.source_id = stored_sources.source_id
SEMI JOIN _runs AS runs ON stored_events.run_id = runs.run_id

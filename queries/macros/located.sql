-- The rows of the table named `source`, with the time, file and line of the event that each one's
-- `run_id` and `seq` name. For a few rows, this is four times as fast as a join with `places`.
-- uses: stored_events, stored_sources
CREATE OR REPLACE MACRO located(source) AS TABLE
    WITH sought AS (
        SELECT * FROM query_table(source)
    )

    SELECT
        sought.*,
        stored_events.ts AS event_ts,
        stored_sources.path,
        stored_events.line_number
    FROM stored_events
    -- A join on one column lets the scan skip the other runs.
    SEMI JOIN sought AS own ON stored_events.run_id = own.run_id
    INNER JOIN sought ON stored_events.run_id = sought.run_id AND stored_events.seq = sought.seq
    INNER JOIN stored_sources ON stored_events.source_id = stored_sources.source_id

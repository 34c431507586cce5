-- row: a row of trace_steps whose run is chosen
-- uses: runs, stored_trace_steps
SELECT stored.*
FROM stored_trace_steps AS stored
SEMI JOIN runs ON stored.run_id = runs.run_id

-- row: a row of trace_steps whose run is chosen
-- uses: _runs, stored_trace_steps
SELECT stored.*
FROM stored_trace_steps AS stored
SEMI JOIN _runs AS runs ON stored.run_id = runs.run_id

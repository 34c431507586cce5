-- row: a row of component_events whose log is chosen
-- uses: _logs, stored_component_events
SELECT stored.*
FROM stored_component_events AS stored
SEMI JOIN _logs ON stored.log_id = _logs.log_id

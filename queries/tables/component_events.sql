-- row: a row of component_events whose log is chosen
-- uses: _logs, stored_component_events
SELECT stored.* REPLACE (stored.ts + _logs.correction AS ts)
FROM stored_component_events AS stored
INNER JOIN _logs ON stored.log_id = _logs.log_id

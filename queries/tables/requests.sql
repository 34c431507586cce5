-- row: a row of requests whose log is chosen
-- uses: _logs, stored_requests
SELECT stored.*
FROM stored_requests AS stored
SEMI JOIN _logs ON stored.log_id = _logs.log_id

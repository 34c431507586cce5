-- row: a request of a chosen log, once. A tail of an audit log, or what is left of it after a
--   rotation, is a log of its own and repeats requests. Then the later log's row counts.
-- uses: _logs, _repeated_requests, stored_requests
SELECT stored.*
FROM stored_requests AS stored
SEMI JOIN _logs ON stored.log_id = _logs.log_id
ANTI JOIN _repeated_requests AS repeated
    ON
        stored.log_id = repeated.log_id
        AND stored.received_at = repeated.received_at
        AND stored.audit_id = repeated.audit_id

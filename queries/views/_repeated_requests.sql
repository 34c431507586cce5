-- row: a request of a chosen audit log that a later log of its cluster, or path, has too
-- column log_id: the earlier log
-- column received_at: the request's time
-- column audit_id: its id
-- uses: _logs, stored_requests
-- cached
WITH audits AS MATERIALIZED (
    SELECT
        *,
        coalesce(cluster_id, parse_dirpath(path)) AS place
    FROM _logs
    WHERE component = 'audit'
),

overlapping AS MATERIALIZED (
    SELECT
        earlier.log_id,
        later.log_id AS later_id,
        later.started_at
    FROM audits AS earlier
    INNER JOIN audits AS later ON earlier.place = later.place
    WHERE
        (later.started_at, later.log_id) > (earlier.started_at, earlier.log_id)
        AND later.started_at <= earlier.ended_at
),

-- The logs of several nodes overlap too, but none has another's first request.
repeating AS (
    SELECT DISTINCT overlapping.*
    FROM stored_requests AS stored
    INNER JOIN overlapping
        ON stored.log_id = overlapping.log_id AND stored.received_at = overlapping.started_at
)

SELECT
    repeating.log_id,
    stored.received_at,
    stored.audit_id
FROM stored_requests AS stored
INNER JOIN repeating ON stored.log_id = repeating.later_id

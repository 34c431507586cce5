-- row: a milestone other than `resource:`, which are many and come with the others
-- column run_id: the run
-- column milestone: `serving`, `priority_classes`, `service:<namespace>/<name>` or
--   `group:<API group>`
-- column seq: the event that shows it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
-- cached
WITH serving AS (
    SELECT
        run_id,
        min(seq) AS seq
    FROM stored_events
    WHERE is_first AND kind = 'serving'
    GROUP BY run_id
)

SELECT
    events.run_id,
    CASE events.kind
        WHEN 'serving' THEN 'serving'
        WHEN 'priority_classes_ready' THEN 'priority_classes'
        WHEN 'ip_allocated' THEN 'service:' || events.subject
        ELSE 'group:' || events.subject
    END AS milestone,
    events.seq,
    events.ts,
    events.elapsed_s
FROM events
LEFT JOIN serving ON events.run_id = serving.run_id
WHERE
    events.is_first
    AND events.ts IS NOT NULL
    AND events.kind IN ('serving', 'priority_classes_ready', 'ip_allocated', 'group_version_added')
    AND CASE events.kind
        WHEN 'serving' THEN events.seq = serving.seq
        -- The built-in groups come before the server listens.
        WHEN 'group_version_added' THEN events.seq > serving.seq AND events.subject IS NOT NULL
        ELSE TRUE
    END

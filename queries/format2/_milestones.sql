-- row: a row of the index `_milestones`, found in the events of a store of format 1. The families
--   are those of the release that wrote such events, and do not follow later rules.
-- uses: stored_events
WITH serving AS (
    SELECT
        run_id,
        min(seq) AS seq
    FROM stored_events
    WHERE kind = 'serving'
    GROUP BY run_id
)

SELECT
    events.run_id,
    events.seq,
    events.ts,
    CASE
        WHEN events.seq = serving.seq THEN 'serving'
        WHEN events.kind = 'priority_classes_ready' THEN 'priority_classes'
        WHEN events.kind = 'ip_allocated' THEN 'service:' || events.subject
        WHEN events.kind = 'quota_evaluator_added' THEN 'resource:' || events.subject
        WHEN events.kind = 'group_version_added' AND events.seq > serving.seq
            THEN 'group:' || events.subject
    END AS milestone
FROM stored_events AS events
LEFT JOIN serving ON events.run_id = serving.run_id
WHERE events.is_first AND events.ts IS NOT NULL AND milestone IS NOT NULL

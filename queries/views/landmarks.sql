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
    WHERE kind = 'serving'
    GROUP BY run_id
),

-- Joined first, so that the events meet one join and not two: that halves the time.
origins AS MATERIALIZED (
    SELECT
        runs.run_id,
        epoch_us(runs.started_at) AS started_us,
        serving.seq AS serving_seq
    FROM runs
    LEFT JOIN serving ON runs.run_id = serving.run_id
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
    (epoch_us(events.ts) - origins.started_us) / 1e6 AS elapsed_s
FROM stored_events AS events
INNER JOIN origins ON events.run_id = origins.run_id
WHERE
    events.is_first
    AND events.ts IS NOT NULL
    AND events.kind IN ('serving', 'priority_classes_ready', 'ip_allocated', 'group_version_added')
    AND CASE events.kind
        WHEN 'serving' THEN events.seq = origins.serving_seq
        -- The built-in groups come before the server listens.
        WHEN 'group_version_added'
            THEN events.seq > origins.serving_seq AND events.subject IS NOT NULL
        ELSE TRUE
    END

-- row: the first time that a run reached something
-- column run_id: the run
-- column milestone: `serving`, `priority_classes`, `service:<namespace>/<name>`,
--   `group:<API group>` (one that first appears after `serving`) or `resource:<name>`
--   (its first write)
-- column seq: the event that shows it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
SELECT
    run_id,
    milestone,
    seq,
    ts,
    elapsed_s
FROM landmarks
UNION ALL
SELECT
    run_id,
    'resource:' || subject AS milestone,
    seq,
    ts,
    elapsed_s
FROM events
WHERE is_first AND kind = 'quota_evaluator_added' AND ts IS NOT NULL

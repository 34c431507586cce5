-- row: the first time that a run reached something
-- column run_id: the run
-- column milestone: `serving`, `priority_classes`, `service:<namespace>/<name>`,
--   `group:<API group>` (one that first appears after `serving`) or `resource:<name>`
--   (its first write)
-- column seq: the event that shows it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
SELECT
    stored.run_id,
    stored.milestone,
    stored.seq,
    stored.ts,
    (epoch_us(stored.ts) - epoch_us(runs.started_at)) / 1e6 AS elapsed_s
FROM stored_milestones AS stored
INNER JOIN runs ON stored.run_id = runs.run_id

-- row: a milestone other than `resource:`, which are many and come with the others
-- column run_id: the run
-- column milestone: `serving`, `priority_classes`, `service:<namespace>/<name>` or
--   `group:<API group>`
-- column seq: the event that shows it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
SELECT * FROM milestones
WHERE milestone NOT LIKE 'resource:%'

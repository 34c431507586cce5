-- row: a milestone that is a landmark: not `resource:`, which are many and come with the others
-- column run_id: the run
-- column milestone: its name, as in `milestones`
-- column seq: the event that shows it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
-- uses: milestones, _is_landmark
SELECT * FROM milestones
WHERE _is_landmark(milestone)

-- row: a milestone that is a landmark: not `resource:`, which are many and come with the others
-- column run_id: the run
-- column milestone: its name, as in `milestones`
-- column seq: the event that shows it; NULL if another server logged it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
-- column logged_by_run_id: the run that logged it
-- column logged_by_seq: its event in that run
-- uses: milestones, _is_landmark
SELECT * FROM milestones
WHERE _is_landmark(milestone)

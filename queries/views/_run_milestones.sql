-- row: the event with which any stored run first reached something
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column milestone: what it reached
-- uses: _own_milestones, stored_milestones
SELECT * FROM stored_milestones
UNION ALL
SELECT * FROM _own_milestones

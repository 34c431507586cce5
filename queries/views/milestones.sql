-- row: the first time that a run reached something
-- column run_id: the run
-- column milestone: its family and, for most, a colon and a subject: `serving`, `group:cilium.io`
-- column seq: the event that shows it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
-- uses: runs, stored_milestones, _elapsed_s
SELECT
    stored.run_id,
    stored.milestone,
    stored.seq,
    stored.ts,
    _elapsed_s(runs.started_at, stored.ts) AS elapsed_s
FROM stored_milestones AS stored
INNER JOIN runs ON stored.run_id = runs.run_id

-- row: the first time that a run reached something. A run of `bootstraps` also has the milestones
--   that only other servers of its cluster logged
-- column run_id: the run
-- column milestone: its family and, for most, a colon and a subject: `serving`, `group:cilium.io`
-- column seq: the event that shows it; NULL if another server logged it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
-- column logged_by_run_id: the run that logged it
-- column logged_by_seq: its event in that run
-- uses: _run_milestones, _runs, _shared_milestones, _elapsed_s
WITH reached AS (
    SELECT
        run_id,
        milestone,
        ts,
        run_id AS logged_by_run_id,
        seq AS logged_by_seq
    FROM _run_milestones
    UNION ALL
    SELECT
        shared.cluster_id AS run_id,
        shared.milestone,
        shared.ts,
        shared.run_id AS logged_by_run_id,
        shared.seq AS logged_by_seq
    FROM _shared_milestones AS shared
    ANTI JOIN _run_milestones AS own
        ON shared.cluster_id = own.run_id AND shared.milestone = own.milestone
)

SELECT
    reached.run_id,
    reached.milestone,
    if(reached.logged_by_run_id = reached.run_id, reached.logged_by_seq, NULL) AS seq,
    reached.ts,
    _elapsed_s(_runs.started_at, reached.ts) AS elapsed_s,
    reached.logged_by_run_id,
    reached.logged_by_seq
FROM reached
INNER JOIN _runs ON reached.run_id = _runs.run_id

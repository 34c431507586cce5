-- row: a log whose cluster is chosen, or that has no cluster and fits the choice itself
-- column build_id: its build, if it has one
-- column cluster_id: the cluster with which it shares a build, a bundle or the nearest folder, and
--   overlaps in time
-- uses: _logs
SELECT
    * EXCLUDE (shift, correction, cohort) REPLACE (
        started_at + correction AS started_at, ended_at + correction AS ended_at
    )
FROM _logs

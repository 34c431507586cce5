-- question: How long until each leader was elected, and how often was a lease lost?
-- row: the controller manager, or the scheduler, of a cohort
-- column component: which of them
-- column process_count: its processes
-- column elected_count: those that asked for the lease and got it
-- column p50_s: their median wait for it
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- column lost_count: those that lost the lease, and so exited
-- column lost_at: the latest loss
-- column cluster_id: its cluster
-- column path: its file
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: On a further node the wait lasts until the leader before it is gone.
SELECT
    component,
    count(*) AS process_count,
    count(wait_s) AS elected_count,
    quantile_cont(wait_s, 0.5) AS p50_s,
    quantile_cont(wait_s, 0.95) AS p95_s,
    max(wait_s) AS max_s,
    count(lost_at) AS lost_count,
    max(lost_at) AS lost_at,
    arg_max_null(cluster_id, lost_at) AS cluster_id,
    arg_max(path, lost_at) AS path,
    _cohort_job(job) AS job,
    cohort
FROM _elections
GROUP BY ALL
ORDER BY cohort, component

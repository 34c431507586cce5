-- question: When is each milestone reached?
-- row: one milestone of a cohort
-- column milestone: its name
-- column reached: bootstraps that reached it
-- column missed: those that did not, though their cohort expects it, and that died, logged long
--   enough or went on to a later one
-- column unobserved: the rest: the log is too short, the version too old, or it is not expected
-- column p50_s: the median time from the start of the run
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: A cluster counts once, whichever server logs it. Times are of those that got there.
WITH shown AS MATERIALIZED (
    SELECT
        cluster_id,
        cohort,
        _cohort_job(job) AS job,
        count(*) OVER (PARTITION BY cohort) AS cluster_count
    FROM _clusters
    WHERE is_shown AND is_bootstrap
),

outcomes AS (
    SELECT
        cluster_id,
        milestone,
        elapsed_s
    FROM _milestones
    UNION ALL BY NAME
    SELECT
        cluster_id,
        milestone,
        is_missed
    FROM _gaps_in('_arrivals', TRUE)
)

SELECT
    outcomes.milestone,
    count(outcomes.elapsed_s) AS reached,
    count(*) FILTER (outcomes.is_missed) AS missed,
    min(shown.cluster_count) - reached - missed AS unobserved,
    quantile_cont(outcomes.elapsed_s, 0.5) AS p50_s,
    quantile_cont(outcomes.elapsed_s, 0.95) AS p95_s,
    max(outcomes.elapsed_s) AS max_s,
    shown.job,
    nullif(shown.cohort, '') AS cohort
FROM outcomes
INNER JOIN shown ON outcomes.cluster_id = shown.cluster_id
GROUP BY shown.cohort, shown.job, outcomes.milestone
ORDER BY cohort, p50_s, outcomes.milestone

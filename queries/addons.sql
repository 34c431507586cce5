-- question: In which order, and when, do add-ons arrive?
-- row: one add-on of a cohort: an API group, or a namespace by its first Service
-- column arrival_order: its place by median time, from 1
-- column addon: the group or the namespace
-- column seen_as: `group` or `namespace`
-- column run_count: bootstraps in which it arrived
-- column p50_s: the median time from the start of the run
-- column p95_s: the 95th percentile
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Groups show from 1.27 and Services from 1.23. An add-on with neither leaves no line.
WITH firsts AS (
    SELECT
        _clusters.cluster_id,
        _cohort_job(_clusters.job) AS job,
        nullif(_clusters.cohort, '') AS cohort,
        if(_family(milestones.milestone) = 'group', 'group', 'namespace') AS seen_as,
        split_part(split_part(milestones.milestone, ':', 2), '/', 1) AS addon,
        min(milestones.elapsed_s) AS elapsed_s
    FROM milestones
    INNER JOIN _clusters ON milestones.cluster_id = _clusters.cluster_id AND _clusters.is_bootstrap
    WHERE
        _family(milestones.milestone) IN ('group', 'service')
        AND milestones.milestone != 'service:default/kubernetes'
    GROUP BY ALL
),

times AS (
    SELECT
        addon,
        seen_as,
        count(*) AS run_count,
        quantile_cont(elapsed_s, 0.5) AS p50_s,
        quantile_cont(elapsed_s, 0.95) AS p95_s,
        job,
        cohort
    FROM firsts
    GROUP BY ALL
)

SELECT
    row_number() OVER (PARTITION BY cohort ORDER BY p50_s, addon, seen_as) AS arrival_order,
    *
FROM times
ORDER BY cohort, arrival_order

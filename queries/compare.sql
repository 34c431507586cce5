-- question: How do the milestones differ by version, host or any label?
-- row: one milestone of a cohort, for one value of the label
-- param by LABEL = version: `version`, `minor_version`, `host` or a label
-- column milestone: its name
-- column label_value: the version, host or label's value; NULL for runs that have none
-- column run_count: bootstraps with that value that reached it
-- column p50_s: the median time from the start of the run
-- column p95_s: the 95th percentile
-- column fleet_p50_s: the median of all the cohort's bootstraps
-- column difference_s: `p50_s` less `fleet_p50_s`
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Groups can differ in more than this label, and a small group's median is rough. To
--   compare branches add `--by job`, and to compare jobs `--by none`.
WITH labelled AS (
    SELECT
        _runs.run_id,
        _cohort_job(_runs.job) AS job,
        nullif(_runs.cohort, '') AS cohort,
        _label(_runs, $by) AS label_value
    FROM _runs
    SEMI JOIN _clusters ON _runs.run_id = _clusters.cluster_id AND _clusters.is_bootstrap
),

times AS (
    SELECT
        labelled.job,
        labelled.cohort,
        milestones.milestone,
        labelled.label_value,
        grouping(labelled.label_value) = 1 AS is_whole,
        count(*) AS run_count,
        quantile_cont(milestones.elapsed_s, 0.5) AS p50_s,
        quantile_cont(milestones.elapsed_s, 0.95) AS p95_s
    FROM milestones
    INNER JOIN labelled ON milestones.cluster_id = labelled.run_id
    GROUP BY labelled.job, labelled.cohort, milestones.milestone, rollup (labelled.label_value)
)

SELECT
    milestone,
    label_value,
    run_count,
    p50_s,
    p95_s,
    max(if(is_whole, p50_s, NULL)) OVER (PARTITION BY cohort, milestone) AS fleet_p50_s,
    p50_s - fleet_p50_s AS difference_s,
    job,
    cohort
FROM times
QUALIFY NOT is_whole
ORDER BY cohort, fleet_p50_s, milestone, label_value

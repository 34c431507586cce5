-- question: How do the milestones differ by version, host or any label?
-- row: one milestone for one value of the label
-- param by LABEL = version: `version`, `minor_version`, `host` or a label
-- column milestone: its name
-- column label_value: the version, host or label's value; NULL for runs that have none
-- column run_count: bootstraps with that value that reached it
-- column p50_s: the median time from the start of the run
-- column p95_s: the 95th percentile
-- column fleet_p50_s: the median of all bootstraps
-- column difference_s: `p50_s` less `fleet_p50_s`
-- caveat: Groups can differ in more than this label, and a small group's median is rough.
-- uses: bootstraps, milestones, runs, _label
WITH cohorts AS (
    SELECT
        runs.run_id,
        _label(runs, $by) AS label_value -- noqa: RF02
    FROM runs
    SEMI JOIN bootstraps ON runs.run_id = bootstraps.run_id
),

times AS (
    SELECT
        milestones.milestone,
        cohorts.label_value,
        grouping(cohorts.label_value) = 1 AS is_fleet,
        count(*) AS run_count,
        quantile_cont(milestones.elapsed_s, 0.5) AS p50_s,
        quantile_cont(milestones.elapsed_s, 0.95) AS p95_s
    FROM milestones
    INNER JOIN cohorts ON milestones.run_id = cohorts.run_id
    GROUP BY GROUPING SETS ((milestones.milestone, cohorts.label_value), (milestones.milestone))
)

SELECT
    milestone,
    label_value,
    run_count,
    p50_s,
    p95_s,
    max(if(is_fleet, p50_s, NULL)) OVER (PARTITION BY milestone) AS fleet_p50_s,
    p50_s - fleet_p50_s AS difference_s
FROM times
QUALIFY NOT is_fleet
ORDER BY fleet_p50_s, milestone, label_value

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
-- uses: _arrivals, _runs, _label, _split
-- pools
WITH labelled AS (
    SELECT
        run_id,
        _split(cohort) AS split,
        _label(_runs, $by) AS label_value
    FROM _runs
),

times AS (
    SELECT
        labelled.split,
        _arrivals.milestone,
        labelled.label_value,
        grouping(labelled.label_value) = 1 AS is_fleet,
        count(*) AS run_count,
        quantile_cont(_arrivals.elapsed_s, 0.5) AS p50_s,
        quantile_cont(_arrivals.elapsed_s, 0.95) AS p95_s
    FROM _arrivals
    INNER JOIN labelled ON _arrivals.run_id = labelled.run_id
    GROUP BY GROUPING SETS (
        (labelled.split, _arrivals.milestone, labelled.label_value),
        (labelled.split, _arrivals.milestone)
    )
)

SELECT
    milestone,
    label_value,
    run_count,
    p50_s,
    p95_s,
    max(if(is_fleet, p50_s, NULL)) OVER (PARTITION BY split, milestone) AS fleet_p50_s,
    p50_s - fleet_p50_s AS difference_s,
    split AS cohort
FROM times
QUALIFY NOT is_fleet
ORDER BY cohort, fleet_p50_s, milestone, label_value

-- row: a milestone in one cohort, and when the clusters that got there reached it
-- column cohort: the cohort, or ''
-- column milestone: its name
-- column reached: the clusters that reached it
-- column baseline_reached: those of the cohort's baseline
-- column p50_s: the median time to reach it
-- column p95_s: the 95th percentile
-- column overdue_s: 1.25 times that
-- column since_minor: the first minor version whose log can show it
-- uses: _arrivals, logged_since, _family
-- cached
WITH times AS (
    SELECT
        cohort,
        milestone,
        count(*) AS reached,
        count(*) FILTER (cohort_period = 'baseline') AS baseline_reached,
        quantile_cont(elapsed_s, 0.5) AS p50_s,
        quantile_cont(elapsed_s, 0.95) AS p95_s
    FROM _arrivals
    WHERE is_chosen
    GROUP BY cohort, milestone
)

SELECT
    times.*,
    1.25 * times.p95_s AS overdue_s,
    logged_since.minor_version AS since_minor
FROM times
INNER JOIN logged_since ON _family(times.milestone) = logged_since.family

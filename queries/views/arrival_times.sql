-- row: a milestone, and when the bootstraps that got there reached it
-- column milestone: its name
-- column since_minor: the first minor version whose log can show it
-- column reached: bootstraps that reached it
-- column p50_s: the median time to reach it
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- column baseline_reached: baseline bootstraps that reached it
-- column baseline_p50_s: their median time
-- uses: arrivals, logged_since, _family
-- cached
WITH times AS (
    SELECT
        milestone,
        count(*) AS reached,
        quantile_cont(elapsed_s, 0.5) AS p50_s,
        quantile_cont(elapsed_s, 0.95) AS p95_s,
        max(elapsed_s) AS max_s,
        count(*) FILTER (period = 'baseline') AS baseline_reached,
        median(elapsed_s) FILTER (period = 'baseline') AS baseline_p50_s
    FROM arrivals
    GROUP BY milestone
)

SELECT
    times.milestone,
    logged_since.minor_version AS since_minor,
    times.reached,
    times.p50_s,
    times.p95_s,
    times.max_s,
    times.baseline_reached,
    times.baseline_p50_s
FROM times
INNER JOIN logged_since ON _family(times.milestone) = logged_since.family

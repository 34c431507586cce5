-- question: How widely does each milestone vary, in recent runs and in the baseline?
-- row: one milestone, other than `resource:`, in one period
-- column milestone: its name
-- column period: `recent`, `baseline`, or `other` for the remaining runs
-- column run_count: bootstraps of that period that reached it
-- column p05_s: the 5th percentile of the time from the start
-- column p25_s: the lower quartile
-- column p50_s: the median
-- column p75_s: the upper quartile
-- column p95_s: the 95th percentile
-- caveat: Restarts and fragments are left out. Times are of the runs that got there.
-- uses: arrivals, _is_landmark
WITH spread AS (
    SELECT
        milestone,
        coalesce(period, 'other') AS period,
        count(*) AS run_count,
        quantile_cont(elapsed_s, 0.05) AS p05_s,
        quantile_cont(elapsed_s, 0.25) AS p25_s,
        quantile_cont(elapsed_s, 0.5) AS p50_s,
        quantile_cont(elapsed_s, 0.75) AS p75_s,
        quantile_cont(elapsed_s, 0.95) AS p95_s
    FROM arrivals
    WHERE _is_landmark(milestone)
    GROUP BY milestone, period
)

SELECT *
FROM spread
ORDER BY first(p50_s) OVER (PARTITION BY milestone ORDER BY period), milestone, period

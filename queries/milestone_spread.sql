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
-- caveat: A cluster counts once, whichever server logs it. Times are of those that got there.
-- uses: _arrivals, _is_landmark, _split
-- pools
WITH landmark_times AS (
    SELECT
        milestone,
        coalesce(if(getvariable('is_split'), cohort_period, period), 'other') AS period,
        elapsed_s,
        _split(cohort) AS cohort
    FROM _arrivals
    WHERE _is_landmark(milestone)
),

spread AS (
    SELECT
        milestone,
        period,
        count(*) AS run_count,
        quantile_cont(elapsed_s, 0.05) AS p05_s,
        quantile_cont(elapsed_s, 0.25) AS p25_s,
        quantile_cont(elapsed_s, 0.5) AS p50_s,
        quantile_cont(elapsed_s, 0.75) AS p75_s,
        quantile_cont(elapsed_s, 0.95) AS p95_s,
        cohort
    FROM landmark_times
    GROUP BY cohort, milestone, period
)

SELECT *
FROM spread
ORDER BY
    cohort, first(p50_s) OVER (PARTITION BY cohort, milestone ORDER BY period), milestone, period

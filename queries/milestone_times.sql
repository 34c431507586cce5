-- question: When is each milestone reached?
-- row: one milestone
-- column milestone: its name
-- column reached: bootstraps that reached it
-- column missed: those that did not, though their cohort expects it, and that died, logged long
--   enough or went on to a later one
-- column unobserved: the rest: the log is too short, the version too old, or it is not expected
-- column p50_s: the median time from the start of the run
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- caveat: A cluster counts once, whichever server logs it. Times are of those that got there.
-- uses: _milestone_stats
-- pools
SELECT
    milestone,
    reached,
    missed,
    unobserved,
    p50_s,
    p95_s,
    max_s,
    cohort
FROM _milestone_stats
ORDER BY cohort, p50_s, milestone

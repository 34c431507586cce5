-- question: When is each milestone reached?
-- row: one milestone
-- column milestone: its name
-- column reached: bootstraps that reached it
-- column missed: those that did not, though it is expected and they died or logged long enough
-- column unobserved: the rest: the log is too short, the version too old, or it is not expected
-- column p50_s: the median time from the start of the run
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- caveat: Restarts and fragments are left out. Times are of the runs that got there.
-- uses: milestone_stats
SELECT
    milestone,
    reached,
    missed,
    unobserved,
    p50_s,
    p95_s,
    max_s
FROM milestone_stats
ORDER BY p50_s, milestone

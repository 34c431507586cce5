-- row: an expected milestone, other than `resource:`, that a bootstrap could log and did not
-- column run_id: the run
-- column milestone: what it lacks
-- column is_missed: true if it ended fatally or logged long enough; else merely unobserved
-- column p50_s: when the others reach it
-- column p95_s: the 95th percentile of that
SELECT
    bootstraps.run_id,
    stats.milestone,
    bootstraps.end_kind = 'fatal' OR bootstraps.logged_s > stats.overdue_s AS is_missed,
    stats.p50_s,
    stats.p95_s
FROM milestone_stats AS stats
INNER JOIN bootstraps ON stats.since_minor <= bootstraps.minor_version
ANTI JOIN landmarks
    ON bootstraps.run_id = landmarks.run_id AND stats.milestone = landmarks.milestone
WHERE
    stats.is_expected
    AND stats.milestone NOT LIKE 'resource:%'
    -- A late add-on that few logs are long enough to show would list every run.
    AND (is_missed OR stats.unobserved <= stats.reached)

-- row: an expected milestone, other than `resource:`, that a bootstrap could log and did not
-- column run_id: the run
-- column milestone: what it lacks
-- column is_missed: true if it ended fatally or logged long enough; else merely unobserved
-- column p50_s: when the others reach it
-- column p95_s: the 95th percentile of that
-- uses: arrivals, bootstraps, milestone_stats, _is_landmark
WITH expected AS MATERIALIZED (
    SELECT
        *,
        row_number() OVER () AS place
    FROM milestone_stats
    WHERE
        is_expected
        AND _is_landmark(milestone)
        AND (missed > 0 OR unobserved BETWEEN 1 AND reached)
),

arrived AS (
    SELECT
        arrivals.run_id,
        list(expected.place) AS places
    FROM arrivals
    INNER JOIN expected ON arrivals.milestone = expected.milestone
    GROUP BY arrivals.run_id
)

SELECT
    bootstraps.run_id,
    expected.milestone,
    bootstraps.end_kind = 'fatal' OR bootstraps.logged_s > expected.overdue_s AS is_missed,
    expected.p50_s,
    expected.p95_s
FROM bootstraps
LEFT JOIN arrived ON bootstraps.run_id = arrived.run_id
CROSS JOIN expected
WHERE
    bootstraps.minor_version >= expected.since_minor
    AND NOT coalesce(list_contains(arrived.places, expected.place), FALSE)
    -- A late add-on that few logs are long enough to show would list every run.
    AND (is_missed OR expected.unobserved <= expected.reached)

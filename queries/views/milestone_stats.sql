-- row: a milestone, over all bootstraps
-- column milestone: its name
-- column since_minor: the first minor version whose log can show it
-- column reached: bootstraps that reached it
-- column missed: if it is expected, those that ended fatally without it or logged past `overdue_s`
-- column unobserved: the rest
-- column p50_s: the median time to reach it
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- column overdue_s: 1.25 times `p95_s`
-- column is_expected: at least three reached it, and 80% of those that logged long enough
-- cached
WITH arrivals AS MATERIALIZED (
    SELECT
        milestones.milestone,
        milestones.elapsed_s,
        bootstraps.logged_s,
        bootstraps.minor_version,
        bootstraps.end_kind = 'fatal' AS is_fatal
    FROM milestones
    INNER JOIN bootstraps ON milestones.run_id = bootstraps.run_id
),

quantiles AS (
    SELECT
        milestone,
        count(*) AS reached,
        quantile_cont(elapsed_s, [0.5, 0.95]) AS at_s,
        max(elapsed_s) AS max_s
    FROM arrivals
    GROUP BY milestone
),

times AS MATERIALIZED (
    SELECT
        quantiles.*,
        logged_since.minor_version AS since_minor,
        1.25 * quantiles.at_s[2] AS overdue_s
    FROM quantiles
    INNER JOIN logged_since ON split_part(quantiles.milestone, ':', 1) = logged_since.family
),

-- Those that lack a milestone are counted as all less those that have it. Pairing each run with
-- each milestone would grow with the square of the fleet where Services have generated names.
arrived AS (
    SELECT
        times.milestone,
        count(*) FILTER (arrivals.logged_s > times.overdue_s) AS long_count,
        count(*) FILTER (arrivals.logged_s <= times.overdue_s AND arrivals.is_fatal) AS died_count
    FROM arrivals
    INNER JOIN times ON arrivals.milestone = times.milestone
    WHERE arrivals.minor_version >= times.since_minor
    GROUP BY times.milestone
),

thresholds AS (
    SELECT DISTINCT minor_version FROM logged_since
),

able AS MATERIALIZED (
    SELECT
        thresholds.minor_version AS since_minor,
        bootstraps.logged_s,
        bootstraps.end_kind = 'fatal' AS is_fatal
    FROM bootstraps
    INNER JOIN thresholds ON bootstraps.minor_version >= thresholds.minor_version
),

able_counts AS (
    SELECT
        since_minor,
        count(*) AS run_count
    FROM able
    GROUP BY since_minor
),

-- Runs and limits in one order of length, with a count of the runs up to each.
lengths AS (
    SELECT * FROM able
    UNION ALL BY NAME
    SELECT
        since_minor,
        overdue_s AS logged_s,
        milestone
    FROM times
),

shorter AS (
    SELECT
        milestone,
        count(is_fatal) OVER up_to AS run_count,
        count(nullif(is_fatal, FALSE)) OVER up_to AS died_count
    FROM lengths
    WINDOW
        up_to AS (
            PARTITION BY since_minor
            ORDER BY logged_s, milestone NULLS FIRST ROWS UNBOUNDED PRECEDING
        )
    QUALIFY milestone IS NOT NULL
),

lacking AS (
    SELECT
        times.*,
        coalesce(able_counts.run_count, 0) - shorter.run_count
        - coalesce(arrived.long_count, 0) AS overdue_count,
        shorter.died_count - coalesce(arrived.died_count, 0) AS died_count,
        times.reached >= 3 AND 5 * times.reached >= 4 * (times.reached + overdue_count)
            AS is_expected
    FROM times
    INNER JOIN shorter ON times.milestone = shorter.milestone
    LEFT JOIN able_counts ON times.since_minor = able_counts.since_minor
    LEFT JOIN arrived ON times.milestone = arrived.milestone
)

SELECT
    milestone,
    since_minor,
    reached,
    if(is_expected, overdue_count + died_count, 0) AS missed,
    (SELECT count(*) FROM bootstraps) - reached - missed AS unobserved,
    at_s[1] AS p50_s,
    at_s[2] AS p95_s,
    max_s,
    overdue_s,
    is_expected
FROM lacking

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
-- uses: arrival_times, arrivals, bootstraps
-- cached
WITH times AS MATERIALIZED (
    SELECT
        *,
        1.25 * p95_s AS overdue_s
    FROM arrival_times
),

-- Those that lack a milestone are counted as all less those that have it. Pairing each run with
-- each milestone would grow with the square of the fleet where Services have generated names.
arrived AS (
    SELECT
        times.milestone,
        count_if(arrivals.logged_s > times.overdue_s) AS long_count,
        count_if(arrivals.logged_s <= times.overdue_s AND arrivals.is_fatal) AS died_count
    FROM arrivals
    INNER JOIN times ON arrivals.milestone = times.milestone
    WHERE arrivals.minor_version >= times.since_minor
    GROUP BY times.milestone
),

-- For each version and kind of end, how many bootstraps logged for at least so long.
lengths AS (
    SELECT
        minor_version,
        end_kind = 'fatal' AS is_fatal,
        logged_s,
        sum(count(*)) OVER (PARTITION BY minor_version, is_fatal ORDER BY logged_s DESC)
            AS as_long_count
    FROM bootstraps
    GROUP BY minor_version, is_fatal, logged_s
),

cohorts AS (
    SELECT
        minor_version,
        is_fatal,
        max(as_long_count) AS run_count
    FROM lengths
    GROUP BY minor_version, is_fatal
),

-- Count the runs that logged for longer than each limit, and those that died within it.
able AS (
    SELECT
        times.milestone,
        sum(lengths.as_long_count) AS long_count,
        sum(cohorts.run_count - coalesce(lengths.as_long_count, 0)) FILTER (cohorts.is_fatal)
            AS died_count
    FROM times
    INNER JOIN cohorts ON times.since_minor <= cohorts.minor_version
    ASOF LEFT JOIN lengths
        ON
            cohorts.minor_version = lengths.minor_version
            AND cohorts.is_fatal = lengths.is_fatal
            AND times.overdue_s < lengths.logged_s
    GROUP BY times.milestone
),

lacking AS (
    SELECT
        times.*,
        coalesce(able.long_count, 0) - coalesce(arrived.long_count, 0) AS overdue_count,
        coalesce(able.died_count, 0) - coalesce(arrived.died_count, 0) AS died_count,
        times.reached >= 3 AND 5 * times.reached >= 4 * (times.reached + overdue_count)
            AS is_expected
    FROM times
    LEFT JOIN able ON times.milestone = able.milestone
    LEFT JOIN arrived ON times.milestone = arrived.milestone
)

SELECT
    milestone,
    since_minor,
    reached,
    if(is_expected, overdue_count + died_count, 0)::BIGINT AS missed,
    (SELECT count(*) FROM bootstraps) - reached - missed AS unobserved,
    p50_s,
    p95_s,
    max_s,
    overdue_s,
    is_expected
FROM lacking

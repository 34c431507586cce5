-- row: a row of `_cohort_times`, and whether the clusters that lack the milestone have missed it
-- column is_expected: at least three reached it, and 80% of those that were due to
-- column missed: if it is expected, those that lack it though it was due, or that ended fatally
-- column unobserved: the others that lack it
-- A milestone is due when a cluster has logged past `overdue_s`, or has gone on to a later one. It
-- is never due where a missing file may hide it.
-- uses: _arrivals, _cohort_times, _progress
-- cached
WITH times AS MATERIALIZED (
    SELECT * FROM _cohort_times
    WHERE reached >= 3
),

-- Those that lack a milestone are counted as all less those that have it. Pairing each cluster
-- with each milestone would grow with the square of the fleet where Services have generated names.
arrived AS (
    SELECT
        times.cohort,
        times.milestone,
        count_if(_progress.logged_s > times.overdue_s OR _progress.furthest_s > times.p50_s)
            AS due_count,
        count_if(
            _progress.logged_s > times.overdue_s OR _progress.furthest_s > times.p50_s
            OR _progress.is_fatal
        ) AS due_or_fatal_count
    FROM _arrivals
    INNER JOIN times ON _arrivals.cohort = times.cohort AND _arrivals.milestone = times.milestone
    INNER JOIN _progress ON _arrivals.run_id = _progress.run_id
    WHERE
        _arrivals.is_chosen AND _arrivals.minor_version >= times.since_minor
        AND _progress.hidden_s <= times.p50_s
    GROUP BY times.cohort, times.milestone
),

-- For each kind of cluster, how many logged for at least so long.
lengths AS MATERIALIZED (
    SELECT
        cohort,
        minor_version,
        is_fatal,
        furthest_s,
        hidden_s,
        logged_s,
        dense_rank() OVER (ORDER BY cohort, minor_version, is_fatal, furthest_s, hidden_s) AS kind,
        sum(count(*)) OVER (
            PARTITION BY cohort, minor_version, is_fatal, furthest_s, hidden_s
            ORDER BY logged_s DESC
        ) AS as_long_count
    FROM _progress
    WHERE is_chosen
    GROUP BY cohort, minor_version, is_fatal, furthest_s, hidden_s, logged_s
),

kinds AS MATERIALIZED (
    SELECT
        * EXCLUDE (logged_s, as_long_count),
        max(as_long_count) AS cluster_count
    FROM lengths
    GROUP BY ALL
),

due AS (
    SELECT
        times.cohort,
        times.milestone,
        kinds.is_fatal,
        kinds.cluster_count,
        if(kinds.furthest_s > times.p50_s, kinds.cluster_count, coalesce(lengths.as_long_count, 0))
            AS due_count
    FROM times
    INNER JOIN kinds ON times.cohort = kinds.cohort AND times.since_minor <= kinds.minor_version
    ASOF LEFT JOIN lengths ON kinds.kind = lengths.kind AND times.overdue_s < lengths.logged_s
    WHERE kinds.hidden_s <= times.p50_s
),

lacking AS (
    SELECT
        due.cohort,
        due.milestone,
        sum(due.due_count) - coalesce(min(arrived.due_count), 0) AS due_count,
        sum(if(due.is_fatal, due.cluster_count, due.due_count))
        - coalesce(min(arrived.due_or_fatal_count), 0) AS due_or_fatal_count
    FROM due
    LEFT JOIN arrived ON due.cohort = arrived.cohort AND due.milestone = arrived.milestone
    GROUP BY due.cohort, due.milestone
),

sizes AS (
    SELECT
        cohort,
        sum(cluster_count) AS cluster_count
    FROM kinds
    GROUP BY cohort
)

SELECT
    own.*,
    own.reached >= greatest(3, 4 * coalesce(lacking.due_count, 0)) AS is_expected,
    if(is_expected, coalesce(lacking.due_or_fatal_count, 0), 0)::BIGINT AS missed,
    (sizes.cluster_count - own.reached - missed)::BIGINT AS unobserved
FROM _cohort_times AS own
INNER JOIN sizes ON own.cohort = sizes.cohort
LEFT JOIN lacking ON own.cohort = lacking.cohort AND own.milestone = lacking.milestone

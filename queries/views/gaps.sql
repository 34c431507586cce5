-- row: a landmark that a bootstrap could log and did not, though it is expected in its cohort
-- column run_id: the run
-- column milestone: what its cluster lacks
-- column is_missed: true if it ended fatally, logged long enough or went on to a later milestone;
--   else merely unobserved
-- column p50_s: when the others reach it
-- column p95_s: the 95th percentile of that
-- column is_hidden: whether it may be in a rotated file that is missing. Then it is unobserved.
-- uses: _arrivals, _expectations, _progress, _is_landmark
-- cached
WITH expected AS MATERIALIZED (
    SELECT
        *,
        row_number() OVER () AS place
    FROM _expectations
    WHERE
        is_expected
        AND _is_landmark(milestone)
        AND (missed > 0 OR unobserved BETWEEN 1 AND reached OR len(getvariable('shown_runs')) > 0)
),

arrived AS (
    SELECT
        _arrivals.run_id,
        list(expected.place) AS places
    FROM _arrivals
    INNER JOIN expected
        ON _arrivals.cohort = expected.cohort AND _arrivals.milestone = expected.milestone
    GROUP BY _arrivals.run_id
)

SELECT
    _progress.run_id,
    expected.milestone,
    _progress.hidden_s <= expected.p50_s AND (
        _progress.is_fatal
        OR _progress.logged_s > expected.overdue_s
        OR _progress.furthest_s > expected.p50_s
    ) AS is_missed,
    expected.p50_s,
    expected.p95_s,
    _progress.hidden_s > expected.p50_s AS is_hidden
FROM _progress
LEFT JOIN arrived ON _progress.run_id = arrived.run_id
INNER JOIN expected ON _progress.cohort = expected.cohort
WHERE
    _progress.minor_version >= expected.since_minor
    AND NOT coalesce(list_contains(arrived.places, expected.place), FALSE)
    -- A late add-on that few logs are long enough to show would list every run.
    AND (is_missed OR expected.unobserved <= expected.reached)

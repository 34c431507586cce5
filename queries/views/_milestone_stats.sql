-- row: a milestone, as in `milestone_stats`, and under --by for each cohort
-- uses: _arrival_times, _expectations, _split_bootstraps, _split
WITH judged AS (
    SELECT
        _split(cohort) AS split,
        milestone,
        sum(missed)::BIGINT AS missed,
        bool_or(is_expected) AS is_expected
    FROM _expectations
    GROUP BY split, milestone
),

sizes AS (
    SELECT
        cohort,
        count(*) AS cluster_count
    FROM _split_bootstraps
    GROUP BY cohort
)

SELECT
    times.milestone,
    times.since_minor,
    times.reached,
    judged.missed,
    sizes.cluster_count - times.reached - judged.missed AS unobserved,
    times.p50_s,
    times.p95_s,
    times.max_s,
    1.25 * times.p95_s AS overdue_s,
    judged.is_expected,
    times.cohort
FROM _arrival_times AS times
INNER JOIN judged ON times.cohort = judged.split AND times.milestone = judged.milestone
INNER JOIN sizes ON times.cohort = sizes.cohort

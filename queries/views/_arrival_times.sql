-- row: a milestone, as in `arrival_times`, and under --by for each cohort
-- uses: _arrivals, logged_since, _family, _split
WITH times AS (
    SELECT
        _split(cohort) AS split,
        milestone,
        count(*) AS reached,
        quantile_cont(elapsed_s, 0.5) AS p50_s,
        quantile_cont(elapsed_s, 0.95) AS p95_s,
        max(elapsed_s) AS max_s,
        count(*) FILTER (period = 'baseline') AS baseline_reached,
        median(elapsed_s) FILTER (period = 'baseline') AS baseline_p50_s
    FROM _arrivals
    GROUP BY split, milestone
)

SELECT
    times.milestone,
    logged_since.minor_version AS since_minor,
    times.* EXCLUDE (split, milestone), -- noqa: RF02
    times.split AS cohort
FROM times
INNER JOIN logged_since ON _family(times.milestone) = logged_since.family

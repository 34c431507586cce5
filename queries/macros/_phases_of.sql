-- The phases of the bootstraps in the table named `source`, along the table named `chains`.
-- uses: _arrivals
CREATE OR REPLACE MACRO _phases_of(source, chains) AS TABLE
    WITH passing AS (
        SELECT * FROM query_table(source)
    ),

    steps AS MATERIALIZED (
        SELECT * FROM query_table(chains)
    ),

    step_points AS (
        SELECT DISTINCT
            cohort,
            unnest([from_milestone, to_milestone]) AS milestone
        FROM steps
    ),

    passed AS MATERIALIZED (
        SELECT
            _arrivals.run_id,
            _arrivals.milestone,
            _arrivals.elapsed_s,
            _arrivals.logged_by_run_id,
            _arrivals.logged_by_seq,
            passing.run_date,
            passing.period,
            passing.cohort_period,
            passing.cohort
        FROM _arrivals
        INNER JOIN passing ON _arrivals.run_id = passing.run_id
        SEMI JOIN step_points
            ON passing.cohort = step_points.cohort AND _arrivals.milestone = step_points.milestone
    )

    SELECT
        later.* EXCLUDE (milestone, cohort), -- noqa: RF02
        steps.*,
        round(later.elapsed_s - coalesce(earlier.elapsed_s, 0), 6) AS duration_s
    FROM passed AS later
    INNER JOIN steps ON later.cohort = steps.cohort AND later.milestone = steps.to_milestone
    LEFT JOIN passed AS earlier
        ON later.run_id = earlier.run_id AND steps.from_milestone = earlier.milestone
    WHERE (steps.from_milestone = 'start' OR earlier.run_id IS NOT NULL) AND duration_s >= 0

-- The phases of the bootstraps in the table named `source`, along the table named `chains`.
-- uses: _arrivals
CREATE OR REPLACE MACRO _phases_of(source, chains) AS TABLE
    WITH passing AS (
        SELECT * FROM query_table(source)
    ),

    steps AS (
        SELECT * FROM query_table(chains)
    ),

    step_ends AS MATERIALIZED (
        SELECT
            _arrivals.run_id,
            _arrivals.elapsed_s,
            _arrivals.logged_by_run_id,
            _arrivals.logged_by_seq,
            passing.run_date,
            passing.period,
            passing.cohort_period,
            steps.*
        FROM _arrivals
        INNER JOIN passing ON _arrivals.run_id = passing.run_id
        INNER JOIN steps
            ON passing.cohort = steps.cohort AND _arrivals.milestone = steps.to_milestone
    )

    SELECT
        later.* EXCLUDE (elapsed_s), -- noqa: RF02
        round(later.elapsed_s - coalesce(earlier.elapsed_s, 0), 6) AS duration_s
    FROM step_ends AS later
    LEFT JOIN step_ends AS earlier
        ON later.run_id = earlier.run_id AND later.phase_number = earlier.phase_number + 1
    WHERE (later.phase_number = 1 OR earlier.run_id IS NOT NULL) AND duration_s >= 0

-- row: a cluster that counts in milestone statistics, as far as `check` looks back, in order
-- param cohorts VARCHAR[]: with `milestones`, which milestones of which cohort are wanted
-- param milestones VARCHAR[]: see `cohorts`
-- column cohort: its cohort, or ''
-- column id: the cluster
-- column started_at: when it started
-- column night: its night
-- column period: `recent`, `baseline`, or NULL for an older one
-- column done: the milestone that ends its total time
-- column total_s: when it reached that
-- column reached: the seconds after which it reached each wanted milestone
-- uses: _arrivals, _bootstraps, _totals, _night
WITH wanted AS (
    SELECT
        unnest($cohorts) AS cohort,
        unnest($milestones) AS milestone
),

shown AS MATERIALIZED (
    SELECT * FROM _bootstraps
    WHERE is_in_history
),

arrived AS (
    SELECT
        _arrivals.run_id,
        map(list(_arrivals.milestone), list(_arrivals.elapsed_s)) AS reached
    FROM _arrivals
    SEMI JOIN shown ON _arrivals.run_id = shown.run_id
    SEMI JOIN wanted ON _arrivals.cohort = wanted.cohort AND _arrivals.milestone = wanted.milestone
    GROUP BY _arrivals.run_id
)

SELECT
    shown.cohort,
    shown.run_id AS id,
    shown.started_at,
    _night(shown.started_at) AS night,
    shown.cohort_period AS period,
    _totals.done,
    _totals.total_s,
    coalesce(arrived.reached, map()) AS reached
FROM shown
LEFT JOIN _totals ON shown.run_id = _totals.run_id
LEFT JOIN arrived ON shown.run_id = arrived.run_id
ORDER BY shown.cohort, shown.started_at, shown.run_id

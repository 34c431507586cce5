-- row: one budget in one cohort
-- param jobs VARCHAR[]: for each budget, its job; NULL if it is for all
-- param milestones VARCHAR[]: its milestone
-- param limits_s DOUBLE[]: its limit
-- column cohort: the cohort, or ''
-- column subject: the milestone
-- column limit_s: its limit
-- column baseline_count: baseline bootstraps that reached it
-- column recent_count: recent ones that did
-- column late_count: recent ones that reached it after the limit
-- column never_count: recent ones that could log it, did not, and logged past the limit
-- column is_foreign: whether it is a budget for all, and a job with a baseline has never reached it
-- column worst_s: the latest that a recent one reached it, or was still without it
-- column run_id: the run that shows that
-- column seq: its event; NULL for its last
-- uses: _arrivals, _judged_clusters, logged_since, _family
WITH budgets AS (
    SELECT
        unnest($jobs) AS job,
        unnest($milestones) AS milestone,
        unnest($limits_s) AS limit_s
),

-- A job's own budget replaces the one for all.
owed AS MATERIALIZED (
    SELECT
        judged.*,
        budgets.milestone,
        budgets.limit_s,
        budgets.job IS NULL AND judged.job IS NOT NULL AS is_general
    FROM _judged_clusters AS judged
    INNER JOIN budgets ON budgets.job IS NULL OR judged.job = budgets.job
    WHERE judged.is_bootstrap AND judged.cohort_period IS NOT NULL
    QUALIFY row_number() OVER (
        PARTITION BY judged.run_id, budgets.milestone ORDER BY budgets.job NULLS LAST
    ) = 1
),

reached AS (
    SELECT * FROM _arrivals
    WHERE list_contains($milestones, milestone)
),

times AS (
    SELECT
        owed.*,
        reached.elapsed_s,
        owed.cohort_period = 'recent' AS is_recent,
        is_recent
        AND reached.elapsed_s IS NULL
        AND owed.logged_s > owed.limit_s
        AND owed.minor_version >= logged_since.minor_version AS never_came,
        {
            'time_s': coalesce(reached.elapsed_s, owed.logged_s),
            'run_id': coalesce(reached.logged_by_run_id, owed.run_id),
            'seq': reached.logged_by_seq
        } AS example
    FROM owed
    LEFT JOIN reached ON owed.run_id = reached.run_id AND owed.milestone = reached.milestone
    LEFT JOIN logged_since ON _family(owed.milestone) = logged_since.family
),

totals AS (
    SELECT
        cohort,
        milestone AS subject,
        limit_s,
        count(elapsed_s) FILTER (NOT is_recent) AS baseline_count,
        count(elapsed_s) FILTER (is_recent) AS recent_count,
        count(*) FILTER (is_recent AND elapsed_s > limit_s) AS late_count,
        count(*) FILTER (never_came) AS never_count,
        bool_and(is_general) AND count(elapsed_s) = 0 AND NOT bool_and(is_recent) AS is_foreign,
        max(example) FILTER (never_came OR (is_recent AND elapsed_s IS NOT NULL)) AS worst
    FROM times
    GROUP BY cohort, milestone, limit_s
)

SELECT
    * EXCLUDE (worst),
    worst['time_s'] AS worst_s,
    worst['run_id'] AS run_id,
    worst['seq'] AS seq
FROM totals
ORDER BY cohort, subject, limit_s

-- row: one budget in one recent or baseline bootstrap
-- param jobs VARCHAR[]: for each budget, its job; NULL if it is for all
-- param milestones VARCHAR[]: its milestone
-- param limits_s DOUBLE[]: its limit
-- column cohort: the cohort, or ''
-- column subject: the milestone
-- column limit_s: its limit
-- column is_general: whether it is a budget for all jobs, and the cluster is of a job
-- column id: the cluster
-- column is_reached: whether it reached the milestone
-- column time_s: when it did, or else for how long it logged; NULL if its version cannot log it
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
)

SELECT
    owed.cohort,
    owed.milestone AS subject,
    owed.limit_s,
    owed.is_general,
    owed.run_id AS id,
    reached.elapsed_s IS NOT NULL AS is_reached,
    coalesce(
        reached.elapsed_s, if(owed.minor_version >= logged_since.minor_version, owed.whole_s, NULL)
    ) AS time_s,
    coalesce(reached.logged_by_run_id, owed.run_id) AS run_id,
    reached.logged_by_seq AS seq
FROM owed
LEFT JOIN reached ON owed.run_id = reached.run_id AND owed.milestone = reached.milestone
LEFT JOIN logged_since ON _family(owed.milestone) = logged_since.family
ORDER BY owed.cohort, owed.milestone, owed.limit_s, owed.run_id

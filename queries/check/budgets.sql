-- row: one budget
-- param milestones VARCHAR[]: the milestones that have one
-- param limits_s DOUBLE[]: their limits
-- column subject: the milestone
-- column limit_s: its limit
-- column baseline_count: baseline bootstraps that reached it
-- column recent_count: recent ones that did
-- column over_count: recent ones that reached it after the limit
-- column worst_s: the latest that a recent one reached it
-- column run_id: that run
-- column seq: its event
-- uses: bootstraps, milestones
WITH budgets AS (
    SELECT
        unnest($milestones) AS milestone,
        unnest($limits_s) AS limit_s
),

arrivals AS (
    SELECT
        milestones.*,
        bootstraps.period
    FROM milestones
    INNER JOIN bootstraps ON milestones.run_id = bootstraps.run_id
),

totals AS (
    SELECT
        budgets.milestone AS subject,
        budgets.limit_s,
        count(*) FILTER (arrivals.period = 'baseline') AS baseline_count,
        count(*) FILTER (arrivals.period = 'recent') AS recent_count,
        count(*) FILTER (arrivals.period = 'recent' AND arrivals.elapsed_s > budgets.limit_s)
            AS over_count,
        max({ 'elapsed_s': arrivals.elapsed_s, 'run_id': arrivals.run_id, 'seq': arrivals.seq })
        FILTER (arrivals.period = 'recent') AS worst
    FROM budgets
    LEFT JOIN arrivals ON budgets.milestone = arrivals.milestone
    GROUP BY budgets.milestone, budgets.limit_s
)

SELECT
    subject,
    limit_s,
    baseline_count,
    recent_count,
    over_count,
    worst['elapsed_s'] AS worst_s,
    worst['run_id'] AS run_id,
    worst['seq'] AS seq
FROM totals
ORDER BY subject

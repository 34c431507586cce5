-- row: one milestone that at least three baseline runs, and a tenth of them, reached
-- column subject: the milestone
-- column baseline_count: baseline bootstraps whose version can log it
-- column baseline_reached: those that reached it
-- column recent_count: recent bootstraps whose version can log it
-- column recent_reached: those that reached it
-- column run_id: the latest recent run that did not
-- uses: bootstraps, logged_since, milestones, _family, _is_landmark
WITH able AS MATERIALIZED (
    SELECT
        bootstraps.*,
        logged_since.family
    FROM bootstraps
    INNER JOIN logged_since ON bootstraps.minor_version >= logged_since.minor_version
    WHERE bootstraps.period IS NOT NULL
),

able_counts AS (
    SELECT
        family,
        count(*) FILTER (period = 'baseline') AS baseline_count,
        count(*) FILTER (period = 'recent') AS recent_count
    FROM able
    GROUP BY family
),

arrivals AS MATERIALIZED (
    SELECT
        milestones.run_id,
        milestones.milestone,
        milestones.elapsed_s,
        able.family,
        able.period
    FROM milestones
    INNER JOIN able
        ON milestones.run_id = able.run_id AND _family(milestones.milestone) = able.family
),

usual AS MATERIALIZED (
    SELECT
        arrivals.milestone,
        able_counts.*,
        count(*) FILTER (arrivals.period = 'baseline') AS baseline_reached,
        count(*) FILTER (arrivals.period = 'recent') AS recent_reached,
        median(arrivals.elapsed_s) AS p50_s
    FROM arrivals
    INNER JOIN able_counts ON arrivals.family = able_counts.family
    GROUP BY ALL
    HAVING baseline_reached >= greatest(3, able_counts.baseline_count / 10)
),

examples AS (
    SELECT
        usual.milestone,
        arg_max(able.run_id, (able.started_at, able.run_id)) AS run_id
    FROM usual
    INNER JOIN able ON usual.family = able.family AND able.period = 'recent'
    ANTI JOIN arrivals ON able.run_id = arrivals.run_id AND usual.milestone = arrivals.milestone
    GROUP BY usual.milestone
)

SELECT
    usual.milestone AS subject,
    usual.baseline_count,
    usual.baseline_reached,
    usual.recent_count,
    usual.recent_reached,
    examples.run_id
FROM usual
LEFT JOIN examples ON usual.milestone = examples.milestone
ORDER BY NOT _is_landmark(usual.milestone), usual.p50_s, usual.milestone

-- row: one milestone that at least three clusters of a cohort's baseline, and a tenth, reached
-- column cohort: the cohort, or ''
-- column subject: the milestone
-- column baseline_count: baseline bootstraps whose version can log it
-- column baseline_reached: those that reached it
-- column recent_count: recent bootstraps whose version can log it
-- column lacking: those that did not reach it, the latest first
-- uses: _arrivals, _judged_clusters, logged_since, _family, _is_landmark
WITH able AS MATERIALIZED (
    SELECT
        judged.run_id,
        judged.cohort,
        judged.cohort_period AS period,
        judged.started_at,
        logged_since.family
    FROM _judged_clusters AS judged
    INNER JOIN logged_since ON judged.minor_version >= logged_since.minor_version
    WHERE judged.is_bootstrap AND NOT judged.is_cut_short AND judged.cohort_period IS NOT NULL
),

able_counts AS (
    SELECT
        cohort,
        family,
        count(*) FILTER (period = 'baseline') AS baseline_count,
        count(*) FILTER (period = 'recent') AS recent_count
    FROM able
    GROUP BY cohort, family
),

reached AS MATERIALIZED (
    SELECT
        able.*,
        _arrivals.milestone,
        _arrivals.elapsed_s
    FROM _arrivals
    INNER JOIN able
        ON _arrivals.run_id = able.run_id AND _family(_arrivals.milestone) = able.family
),

usual AS MATERIALIZED (
    SELECT
        reached.milestone,
        able_counts.*,
        count(*) AS baseline_reached,
        median(reached.elapsed_s) AS p50_s
    FROM reached
    INNER JOIN able_counts
        ON reached.cohort = able_counts.cohort AND reached.family = able_counts.family
    WHERE reached.period = 'baseline'
    GROUP BY ALL
    HAVING baseline_reached >= greatest(3, able_counts.baseline_count / 10)
),

lacks AS (
    SELECT
        usual.cohort,
        usual.milestone,
        list(able.run_id ORDER BY able.started_at DESC, able.run_id DESC) AS run_ids
    FROM usual
    INNER JOIN able
        ON usual.cohort = able.cohort AND usual.family = able.family AND able.period = 'recent'
    ANTI JOIN reached
        ON
            able.run_id = reached.run_id
            AND usual.milestone = reached.milestone
            AND reached.period = 'recent'
    GROUP BY usual.cohort, usual.milestone
)

SELECT
    usual.cohort,
    usual.milestone AS subject,
    usual.baseline_count,
    usual.baseline_reached,
    usual.recent_count,
    coalesce(lacks.run_ids, []) AS lacking
FROM usual
LEFT JOIN lacks ON usual.cohort = lacks.cohort AND usual.milestone = lacks.milestone
ORDER BY usual.cohort, NOT _is_landmark(usual.milestone), usual.p50_s, usual.milestone

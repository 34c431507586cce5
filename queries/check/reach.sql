-- row: a milestone that some clusters of a cohort lack, though at least three of its baseline, and
--   a tenth, reached it. They come in their usual order.
-- column cohort: the cohort, or ''
-- column subject: the milestone
-- column since_minor: the first minor version whose log can show it
-- column lacking: the bootstraps of the history that could log it, and did not
-- uses: _arrivals, _judged_clusters, logged_since, _family, _is_landmark
WITH able AS MATERIALIZED (
    SELECT
        judged.run_id,
        judged.cohort,
        judged.cohort_period AS period,
        logged_since.family,
        logged_since.minor_version AS since_minor
    FROM _judged_clusters AS judged
    INNER JOIN logged_since ON judged.minor_version >= logged_since.minor_version
    WHERE judged.is_bootstrap AND NOT judged.is_cut_short AND judged.is_in_history
),

able_counts AS (
    SELECT
        cohort,
        family,
        min(since_minor) AS since_minor,
        count(*) FILTER (period = 'baseline') AS baseline_count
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
        list(able.run_id) AS run_ids
    FROM usual
    INNER JOIN able ON usual.cohort = able.cohort AND usual.family = able.family
    ANTI JOIN reached ON able.run_id = reached.run_id AND usual.milestone = reached.milestone
    GROUP BY usual.cohort, usual.milestone
)

SELECT
    usual.cohort,
    usual.milestone AS subject,
    usual.since_minor,
    lacks.run_ids AS lacking
FROM usual
INNER JOIN lacks ON usual.cohort = lacks.cohort AND usual.milestone = lacks.milestone
ORDER BY usual.cohort, NOT _is_landmark(usual.milestone), usual.p50_s, usual.milestone

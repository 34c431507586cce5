-- row: one phase of a cohort's baseline, with what a rank-sum test needs; the chain's first
-- column cohort: the cohort, or ''
-- column subject: `<from> -> <to>`
-- column baseline_count: baseline clusters that passed through it
-- column recent_count: recent clusters that did
-- column baseline_s: the baseline's median
-- column recent_s: the recent median
-- column worst_day_s: the highest median of a baseline day
-- column rank_sum: the sum of the recent clusters' ranks
-- column tie_sum: the sum of t^3 - t over groups of t equal durations
-- column run_id: the run that logged the end of the phase in the slowest recent cluster
-- column seq: that event
-- column is_side: whether it is beside the chain
-- column baseline_end_s: when it usually ends
-- column recent_ids: the recent clusters that passed through it
-- uses: _judged_clusters, _chains_of, _phases_of
WITH compared AS MATERIALIZED (
    SELECT * FROM _judged_clusters
    WHERE is_bootstrap AND cohort_period IS NOT NULL
),

baseline AS ( -- noqa: ST03
    SELECT * FROM compared
    WHERE cohort_period = 'baseline'
),

baseline_chains AS MATERIALIZED (
    SELECT * FROM _chains_of('baseline')
),

passages AS MATERIALIZED (
    SELECT * REPLACE (cohort_period AS period)
    FROM _phases_of('compared', 'baseline_chains')
),

ranked AS (
    SELECT
        *,
        count(*) OVER (PARTITION BY cohort, to_milestone, duration_s) AS tie_count,
        rank() OVER (PARTITION BY cohort, to_milestone ORDER BY duration_s) + (tie_count - 1) / 2
            AS place
    FROM passages
),

totals AS (
    SELECT
        cohort,
        to_milestone,
        count(*) FILTER (period = 'baseline') AS baseline_count,
        count(*) FILTER (period = 'recent') AS recent_count,
        median(duration_s) FILTER (period = 'baseline') AS baseline_s,
        median(duration_s) FILTER (period = 'recent') AS recent_s,
        median(elapsed_s) FILTER (period = 'baseline') AS baseline_end_s,
        list(run_id) FILTER (period = 'recent') AS recent_ids,
        sum(place) FILTER (period = 'recent') AS rank_sum,
        sum(tie_count ** 2 - 1) AS tie_sum,
        max({ 'duration_s': duration_s, 'run_id': logged_by_run_id, 'seq': logged_by_seq })
        FILTER (period = 'recent') AS slowest
    FROM ranked
    GROUP BY cohort, to_milestone
),

days AS (
    SELECT
        cohort,
        to_milestone,
        count(*) AS cluster_count,
        median(duration_s) AS p50_s
    FROM passages
    WHERE period = 'baseline'
    GROUP BY cohort, to_milestone, run_date
),

-- One slow cluster on an otherwise empty day must not hide a slowdown for two weeks.
worst_days AS (
    SELECT
        cohort,
        to_milestone,
        coalesce(max(p50_s) FILTER (cluster_count >= 3), max(p50_s)) AS worst_day_s
    FROM days
    GROUP BY cohort, to_milestone
)

SELECT
    chains.cohort,
    chains.from_milestone || ' -> ' || chains.to_milestone AS subject,
    coalesce(totals.baseline_count, 0) AS baseline_count,
    coalesce(totals.recent_count, 0) AS recent_count,
    totals.baseline_s,
    totals.recent_s,
    worst_days.worst_day_s,
    totals.rank_sum,
    totals.tie_sum,
    totals.slowest['run_id'] AS run_id,
    totals.slowest['seq'] AS seq,
    chains.is_side,
    totals.baseline_end_s,
    totals.recent_ids
FROM baseline_chains AS chains
LEFT JOIN totals ON chains.cohort = totals.cohort AND chains.to_milestone = totals.to_milestone
LEFT JOIN worst_days
    ON chains.cohort = worst_days.cohort AND chains.to_milestone = worst_days.to_milestone
ORDER BY chains.cohort, chains.phase_number, totals.baseline_end_s, chains.to_milestone

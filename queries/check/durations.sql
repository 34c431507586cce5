-- row: one phase of the baseline's chain, with what a rank-sum test needs
-- column subject: `<from> -> <to>`
-- column baseline_count: baseline runs that passed through it
-- column recent_count: recent runs that did
-- column baseline_s: the baseline's median
-- column recent_s: the recent median
-- column worst_day_s: the highest median of a baseline day
-- column rank_sum: the sum of the recent runs' ranks
-- column tie_sum: the sum of t^3 - t over groups of t equal durations
-- column run_id: the slowest recent run
-- column seq: the event that ends the phase in it
-- uses: chain, phases
WITH judged AS MATERIALIZED (
    SELECT * FROM phases
    WHERE period IS NOT NULL
),

ranked AS (
    SELECT
        *,
        count(*) OVER (PARTITION BY phase_number, duration_s) AS tie_count,
        rank() OVER (PARTITION BY phase_number ORDER BY duration_s) + (tie_count - 1) / 2 AS place
    FROM judged
),

totals AS (
    SELECT
        phase_number,
        count(*) FILTER (period = 'baseline') AS baseline_count,
        count(*) FILTER (period = 'recent') AS recent_count,
        median(duration_s) FILTER (period = 'baseline') AS baseline_s,
        median(duration_s) FILTER (period = 'recent') AS recent_s,
        sum(place) FILTER (period = 'recent') AS rank_sum,
        sum(tie_count ** 2 - 1) AS tie_sum,
        max({ 'duration_s': duration_s, 'run_id': run_id, 'seq': seq })
        FILTER (period = 'recent') AS slowest
    FROM ranked
    GROUP BY phase_number
),

days AS (
    SELECT
        phase_number,
        count(*) AS run_count,
        median(duration_s) AS p50_s
    FROM judged
    WHERE period = 'baseline'
    GROUP BY phase_number, run_date
),

-- One slow run on an otherwise empty day must not hide a slowdown for two weeks.
worst_days AS (
    SELECT
        phase_number,
        coalesce(max(p50_s) FILTER (run_count >= 3), max(p50_s)) AS worst_day_s
    FROM days
    GROUP BY phase_number
)

SELECT
    chain.from_milestone || ' -> ' || chain.to_milestone AS subject,
    coalesce(totals.baseline_count, 0) AS baseline_count,
    coalesce(totals.recent_count, 0) AS recent_count,
    totals.baseline_s,
    totals.recent_s,
    worst_days.worst_day_s,
    totals.rank_sum,
    totals.tie_sum,
    totals.slowest['run_id'] AS run_id,
    totals.slowest['seq'] AS seq
FROM chain
LEFT JOIN totals ON chain.phase_number = totals.phase_number
LEFT JOIN worst_days ON chain.phase_number = worst_days.phase_number
ORDER BY chain.phase_number

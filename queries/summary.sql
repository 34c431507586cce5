-- question: How did each job do, month by month?
-- row: one cohort in one month, week or day
-- param period month|week|day = month: how long a period is. Weeks begin on Monday, all in UTC.
-- column job: the cohort's job
-- column period: its first day
-- column build_count: the builds that started in it
-- column failed_count: those whose `outcome` is `failed`
-- column failure_rate: that as a fraction of the builds that passed or failed
-- column cluster_count: the clusters that started in it
-- column done_count: those that came to the end, and so have a total time
-- column total_p50_s: its median
-- column total_p95_s: the 95th percentile
-- column change_s: by how much the median is above that of the period before, if that has one
-- column change_share: the same as a fraction: 0.25 is a quarter slower
-- column phase: the phase of the chain whose median changed most, either way
-- column phase_change_s: by how much
-- column step: the step whose median changed most, among those of both periods
-- column step_change_s: by how much
-- column first_day: the day of its first build or cluster. --since can cut a period short.
-- column last_day: that of its last
-- column done: the milestone that ends the total time. It is today's, in all periods.
-- column cohort: the cohort
WITH clusters_of_periods AS MATERIALIZED (
    SELECT
        stored.cluster_id,
        stored.job,
        stored.started_at,
        stored.is_bootstrap,
        chosen.cohort,
        chosen.is_shown,
        date_trunc($period, stored.started_at)::date AS period
    FROM stored_clusters AS stored
    INNER JOIN _chosen_runs AS chosen ON stored.cluster_id = chosen.run_id
    -- The period before is whole, whatever --since says.
    WHERE chosen.is_shown OR stored.started_at + INTERVAL 62 DAY >= getvariable('since')
),

starts AS (
    SELECT
        cohort,
        job,
        started_at,
        outcome
    FROM _builds
    WHERE is_shown
    UNION ALL
    SELECT
        cohort,
        job,
        started_at,
        NULL AS outcome
    FROM clusters_of_periods
    WHERE is_shown
),

counts AS (
    SELECT
        cohort,
        date_trunc($period, started_at)::date AS period,
        min(job) AS job,
        count(outcome) AS build_count,
        count(*) FILTER (outcome = 'failed') AS failed_count,
        count(*) FILTER (outcome IN ('passed', 'failed')) AS ended_count,
        count(*) FILTER (outcome IS NULL) AS cluster_count,
        min(started_at)::date AS first_day,
        max(started_at)::date AS last_day
    FROM starts
    GROUP BY ALL
),

ends AS (
    SELECT to_milestone FROM _chains
    WHERE phase_number IS NOT NULL
    UNION
    SELECT milestone FROM _usual_milestones
    WHERE ends_total
),

reached AS MATERIALIZED (
    SELECT
        own.cluster_id,
        own.cohort,
        own.period,
        own.is_shown,
        every.milestone,
        every.elapsed_s
    FROM _every_milestone AS every
    SEMI JOIN ends ON every.milestone = ends.to_milestone
    INNER JOIN clusters_of_periods AS own ON every.cluster_id = own.cluster_id AND own.is_bootstrap
),

times AS (
    SELECT
        own.cohort,
        own.period,
        own.is_shown,
        'total' AS kind,
        '' AS name,
        totals.total_s AS seconds
    FROM _totals_in('reached') AS totals
    INNER JOIN clusters_of_periods AS own ON totals.cluster_id = own.cluster_id
    UNION ALL
    SELECT
        reached.cohort,
        reached.period,
        reached.is_shown,
        'phase' AS kind,
        _chains.from_milestone || ' -> ' || _chains.to_milestone AS name,
        reached.elapsed_s - if(_chains.from_milestone = 'start', 0, begun.elapsed_s) AS seconds
    FROM reached
    INNER JOIN _chains
        ON reached.cohort = _chains.cohort AND reached.milestone = _chains.to_milestone
    LEFT JOIN reached AS begun
        ON reached.cluster_id = begun.cluster_id AND _chains.from_milestone = begun.milestone
    WHERE _chains.phase_number IS NOT NULL AND seconds >= 0
    UNION ALL
    SELECT
        own.cohort,
        own.period,
        own.is_shown,
        'step' AS kind,
        _step_title(stored) AS name,
        fsum(stored.duration_s) AS seconds
    FROM stored_steps AS stored
    INNER JOIN clusters_of_periods AS own ON stored.cluster_id = own.cluster_id
    WHERE stored.is_innermost AND stored.kind IN ('task', 'step')
    GROUP BY own.cluster_id, own.cohort, own.period, own.is_shown, _step_title(stored)
    HAVING bool_and(stored.outcome IN ('passed', 'skipped', 'ignored'))
),

medians AS (
    SELECT
        cohort,
        period,
        kind,
        name,
        count(seconds) FILTER (is_shown) AS time_count,
        median(seconds) FILTER (is_shown) AS p50_s,
        quantile_cont(seconds, 0.95) FILTER (is_shown AND kind = 'total') AS p95_s,
        if(
            lag(period) OVER own = date_trunc($period, period - 1),
            lag(median(seconds)) OVER own, NULL
        ) AS before_s,
        p50_s - before_s AS change_s
    FROM times
    GROUP BY cohort, period, kind, name
    WINDOW own AS (PARTITION BY cohort, kind, name ORDER BY period)
),

largest AS MATERIALIZED (
    SELECT * FROM medians
    WHERE kind = 'total' OR abs(change_s) >= 0.0005
    QUALIFY
        row_number() OVER (PARTITION BY cohort, period, kind ORDER BY abs(change_s) DESC, name ASC)
        = 1
)

SELECT
    _cohort_job(counts.job) AS job,
    counts.period,
    counts.build_count,
    counts.failed_count,
    counts.failed_count / nullif(counts.ended_count, 0) AS failure_rate,
    counts.cluster_count,
    coalesce(total.time_count, 0) AS done_count,
    total.p50_s AS total_p50_s,
    total.p95_s AS total_p95_s,
    total.change_s,
    total.change_s / nullif(total.before_s, 0) AS change_share,
    of_phase.name AS phase,
    of_phase.change_s AS phase_change_s,
    of_step.name AS step,
    of_step.change_s AS step_change_s,
    counts.first_day,
    counts.last_day,
    _cohorts.done,
    nullif(counts.cohort, '') AS cohort
FROM counts
LEFT JOIN _cohorts ON counts.cohort = _cohorts.cohort
LEFT JOIN largest AS total
    ON counts.cohort = total.cohort AND counts.period = total.period AND total.kind = 'total'
LEFT JOIN largest AS of_phase
    ON
        counts.cohort = of_phase.cohort AND counts.period = of_phase.period
        AND of_phase.kind = 'phase'
LEFT JOIN largest AS of_step
    ON counts.cohort = of_step.cohort AND counts.period = of_step.period AND of_step.kind = 'step'
ORDER BY counts.cohort, counts.period

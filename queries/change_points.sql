-- question: On which day did a phase change, and by how much?
-- row: one lasting step in a phase's daily median, within one cohort
-- param min_change DOUBLE = 0.25: the least step, as a share of the lower level
-- param min_change_s DOUBLE = 0.5: the least step, in seconds
-- column run_date: the first day at the new level
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column before_s: the median of the daily medians of up to 7 days with runs before
-- column after_s: the same of up to 7 days from that day on
-- column change_s: the difference
-- column change_share: the difference as a share of `before_s`
-- column before_run_count: runs in the days before
-- column after_run_count: runs in the days after
-- column cohort: the clusters that were compared; each cohort has its own phases
-- caveat: This looks back over months, by a simpler rule than `check`, which gives the verdict on
--   last night. It compares daily medians, and a step needs 3 days before it and 2 after.
-- uses: _cohort_phases
WITH days AS (
    SELECT
        cohort,
        phase_number,
        from_milestone,
        to_milestone,
        run_date,
        count(*) AS run_count,
        greatest(median(duration_s), 0.001) AS p50_s
    FROM _cohort_phases
    WHERE NOT is_side
    GROUP BY cohort, phase_number, from_milestone, to_milestone, run_date
),

sides AS (
    SELECT
        *,
        row_number() OVER in_time AS day_number,
        count(*) OVER earlier AS before_days,
        count(*) OVER later AS after_days,
        sum(run_count) OVER earlier AS before_run_count,
        sum(run_count) OVER later AS after_run_count,
        median(p50_s) OVER earlier AS before_s,
        median(p50_s) OVER later AS after_s,
        avg(ln(p50_s)) OVER later - avg(ln(p50_s)) OVER earlier AS step,
        coalesce(var_pop(ln(p50_s)) OVER earlier, 0) * before_days
        + var_pop(ln(p50_s)) OVER later * after_days AS scatter
    FROM days
    WINDOW
        in_time AS (PARTITION BY cohort, phase_number ORDER BY run_date),
        earlier AS (in_time ROWS BETWEEN 7 PRECEDING AND 1 PRECEDING),
        later AS (in_time ROWS BETWEEN CURRENT ROW AND 6 FOLLOWING)
),

scored AS (
    SELECT
        *,
        abs(step) * sqrt(before_days * after_days / (before_days + after_days)) AS strength,
        sqrt(scatter / greatest(before_days + after_days - 2, 1)) AS noise
    FROM sides
    WHERE before_days >= 1
),

-- The days around a step score well too, so only the best of its direction nearby is kept.
peaks AS (
    SELECT *
    FROM scored
    QUALIFY strength = max(strength) OVER (
        PARTITION BY cohort, phase_number, step > 0
        ORDER BY day_number RANGE BETWEEN 4 PRECEDING AND 4 FOLLOWING
    )
)

SELECT
    run_date,
    from_milestone,
    to_milestone,
    before_s,
    after_s,
    after_s - before_s AS change_s,
    after_s / before_s - 1 AS change_share,
    before_run_count::BIGINT AS before_run_count,
    after_run_count::BIGINT AS after_run_count,
    nullif(cohort, '') AS cohort
FROM peaks
WHERE
    before_days >= 3
    AND after_days >= 2
    AND strength >= 5 * noise
    AND abs(after_s - before_s) >= greatest($min_change_s, $min_change * least(before_s, after_s))
ORDER BY run_date, cohort, phase_number

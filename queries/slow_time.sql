-- question: Where does slow time go?
-- row: one name of a step or span in a cohort; `(unattributed)` is the time that none covers
-- column step_name: the step, which is named for the end of its interval
-- column self_ms: the time charged to it, each instant once
-- column share: its share of all; a cohort's shares add up to 1
-- column trace_count: the traces in which it has any
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Only slow operations are traced. One that lies within a request's trace counts once.
WITH timed AS (
    SELECT
        run_id,
        seq,
        ts,
        started_at,
        is_request,
        unattributed_ms,
        -- From 1.25 an empty audit id marks the server's own work, which no request holds.
        NOT is_request AND audit_id IS NULL AND fields['key'] LIKE '/masterleases/%' AS is_own
    FROM traces
    WHERE duration_ms IS NOT NULL AND NOT is_long_running
),

doubtful_runs AS (
    SELECT DISTINCT run_id
    FROM timed
    WHERE NOT is_request AND is_own IS NOT TRUE
),

inner_traces AS (
    SELECT
        timed.run_id,
        timed.seq
    FROM timed
    SEMI JOIN doubtful_runs ON timed.run_id = doubtful_runs.run_id
    QUALIFY
        NOT timed.is_request
        AND timed.is_own IS NOT TRUE
        AND timed.ts <= max(if(timed.is_request, timed.ts, NULL))
            OVER (PARTITION BY timed.run_id ORDER BY timed.started_at)
),

counted AS MATERIALIZED (
    SELECT
        timed.run_id,
        timed.seq,
        timed.unattributed_ms,
        _cohort_job(runs.job) AS job,
        runs.cohort
    FROM timed
    INNER JOIN runs ON timed.run_id = runs.run_id
    ANTI JOIN inner_traces ON timed.run_id = inner_traces.run_id AND timed.seq = inner_traces.seq
),

totals AS (
    SELECT
        counted.job,
        counted.cohort,
        steps.name AS step_name,
        fsum(steps.self_ms) AS self_ms,
        count(DISTINCT row(steps.run_id, steps.seq)) AS trace_count
    FROM stored_trace_steps AS steps
    INNER JOIN counted ON steps.run_id = counted.run_id AND steps.seq = counted.seq
    WHERE steps.self_ms > 0
    GROUP BY ALL
    UNION ALL
    SELECT
        job,
        cohort,
        '(unattributed)' AS step_name,
        fsum(unattributed_ms) AS self_ms,
        count(*) FILTER (unattributed_ms > 0) AS trace_count
    FROM counted
    GROUP BY job, cohort
)

SELECT
    totals.step_name,
    round(totals.self_ms, 3) AS self_ms,
    totals.self_ms / nullif(sum(totals.self_ms) OVER (PARTITION BY totals.cohort), 0) AS share,
    totals.trace_count,
    totals.job,
    totals.cohort
FROM totals
ORDER BY totals.cohort ASC, round(totals.self_ms, 3) DESC, totals.step_name ASC

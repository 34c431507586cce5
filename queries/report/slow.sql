-- row: a cohort's slow requests, as its API servers traced them
-- column cohort: the cohort, or ''
-- column traced_run_count: its runs that could log them
-- column run_count: those that have any
-- column request_count: how many they have
-- column longest_ms: the longest
-- uses: _runs, traces
WITH per_run AS (
    SELECT
        run_id,
        count(*) AS request_count,
        max(duration_ms) AS longest_ms
    FROM traces
    WHERE is_request AND NOT is_long_running
    GROUP BY run_id
)

SELECT
    _runs.cohort,
    count(*) FILTER (_runs.traces_logged OR per_run.run_id IS NOT NULL) AS traced_run_count,
    count(per_run.run_id) AS run_count,
    coalesce(sum(per_run.request_count), 0) AS request_count,
    max(per_run.longest_ms) AS longest_ms
FROM _runs
LEFT JOIN per_run ON _runs.run_id = per_run.run_id
GROUP BY _runs.cohort

-- question: How many slow requests does each run have, in equal windows?
-- row: one run
-- param window_s DOUBLE = 50: the length of the window, from the start of the run
-- column run_id: the run
-- column run_name: its name
-- column start_kind: how it started
-- column window_s: the length of the window
-- column slow_request_count: slow requests that ended in the window; NULL if it is left out
-- column left_out: why the run cannot be counted, if it cannot
-- column job: its job
-- column cohort: its cohort
-- caveat: A run that cannot log traces, or whose log ends within the window, is not a zero.
WITH counts AS (
    SELECT
        run_id,
        count(*) AS request_count
    FROM traces
    WHERE is_request AND NOT is_long_running AND elapsed_s <= $window_s
    GROUP BY run_id
),

windows AS (
    SELECT
        *,
        CASE
            WHEN traces_logged IS NOT TRUE THEN 'traces were not logged'
            WHEN _elapsed_s(started_at, ended_at) < $window_s
                THEN 'the log is shorter than the window'
        END AS left_out
    FROM runs
)

SELECT
    windows.run_id,
    windows.run_name,
    windows.start_kind,
    $window_s AS window_s,
    if(windows.left_out IS NULL, coalesce(counts.request_count, 0), NULL) AS slow_request_count,
    windows.left_out,
    windows.job,
    windows.cohort
FROM windows
LEFT JOIN counts ON windows.run_id = counts.run_id
ORDER BY slow_request_count DESC NULLS LAST, windows.run_name ASC, windows.run_id ASC

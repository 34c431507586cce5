-- row: a stall of a run that is no fragment, with the stalls of any run that it meets
-- column run_id: the run
-- column host: its host
-- column released_at: when the stall ended
-- column trace_count: its requests
-- column longest_ms: the longest of them
-- column met_at: the first of a row of stalls, each at most 10 ms after the last
WITH in_time AS (
    SELECT
        stalls.*,
        runs.host,
        epoch_us(stalls.released_at)
        - epoch_us(lag(stalls.released_at) OVER (ORDER BY stalls.released_at)) AS gap_us
    FROM stalls
    INNER JOIN runs ON stalls.run_id = runs.run_id
    -- A fragment can be a piece of another run's log, and would meet its own stalls.
    WHERE runs.start_kind != 'fragment'
)

SELECT
    run_id,
    host,
    released_at,
    trace_count,
    longest_ms,
    max(if(gap_us <= 10000, NULL, released_at)) OVER (ORDER BY released_at) AS met_at
FROM in_time

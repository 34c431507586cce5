-- row: a stall of a run that is no fragment, with the stalls of any run that it meets
-- column run_id: the run
-- column host: its host
-- column released_at: when the stall ended
-- column trace_count: its requests
-- column longest_ms: the longest of them
-- column met_at: the first of a row of stalls, each at most 10 ms after the last
-- uses: _runs, stalls, _elapsed_s, _stall_gap_s
WITH in_time AS (
    SELECT
        stalls.*,
        runs.host,
        lag(stalls.released_at) OVER (ORDER BY stalls.released_at) AS previous_at
    FROM stalls
    INNER JOIN _runs AS runs ON stalls.run_id = runs.run_id
    -- A fragment can be a piece of another run's log, and would meet its own stalls.
    WHERE runs.start_kind != 'fragment'
)

SELECT
    run_id,
    host,
    released_at,
    trace_count,
    longest_ms,
    max(if(_elapsed_s(previous_at, released_at) <= _stall_gap_s(), NULL, released_at))
        OVER (ORDER BY released_at) AS met_at
FROM in_time

-- question: When, and on which hosts, do stalls happen?
-- row: one host in one slot of time
-- param slots INTEGER = 60: into how many slots the time from the first stall to the last is cut
-- param top INTEGER = 12: how many hosts to name; the others are `(other hosts)`
-- column host: the host; those with shared stalls come first, then those with most
-- column released_at: the first stall in the slot
-- column is_shared: whether these stalls met those of another run
-- column stall_count: how many stalls
-- column longest_ms: the longest request in them
-- caveat: Fragments are left out. In a large fleet some stalls meet by chance: see `shared_stalls`.
-- uses: _runs, meetings, _split
-- pools
WITH marked AS MATERIALIZED (
    SELECT
        run_id,
        coalesce(host, '(unknown)') AS host,
        released_at,
        longest_ms,
        min(run_id) OVER meeting != max(run_id) OVER meeting AS is_shared,
        (epoch_us(released_at) - min(epoch_us(released_at)) OVER ())
        / (max(epoch_us(released_at)) OVER () - min(epoch_us(released_at)) OVER () + 1) AS along
    FROM meetings
    WINDOW meeting AS (PARTITION BY met_at)
),

named AS (
    SELECT
        host,
        row_number() OVER (ORDER BY count(*) FILTER (is_shared) DESC, count(*) DESC, host ASC)
            AS place
    FROM marked
    GROUP BY host
    QUALIFY place <= $top
)

SELECT
    coalesce(named.host, '(other hosts)') AS host,
    min(marked.released_at) AS released_at,
    marked.is_shared,
    count(*) AS stall_count,
    max(marked.longest_ms) AS longest_ms,
    _split(_runs.cohort) AS cohort
FROM marked
INNER JOIN _runs ON marked.run_id = _runs.run_id
LEFT JOIN named ON marked.host = named.host
GROUP BY
    _split(_runs.cohort), named.place, named.host, floor(marked.along * $slots), marked.is_shared
ORDER BY _split(_runs.cohort), named.place, min(marked.released_at), marked.is_shared

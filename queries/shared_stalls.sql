-- question: Which stalls hit several runs within 10 ms?
-- row: one meeting of the stalls of two or more runs. It is about the whole fleet, since jobs can
--   share their storage
-- column released_at: when the first request ended
-- column run_count: how many runs
-- column trace_count: how many requests
-- column hosts: the runs' hosts
-- column longest_ms: the longest request
-- column meetings_that_day_count: the meetings found on that UTC day
-- column chance_meetings_count: how many chance alone would give that day, if each stall fell
--   anywhere within its five minutes
-- caveat: Far more meetings than chance point at shared storage. Fragments are left out, and
--   hosts whose clocks are over 10 ms apart cannot meet.
WITH stall_times AS MATERIALIZED (
    SELECT * FROM meetings
),

crowded AS (
    SELECT met_at FROM stall_times
    GROUP BY met_at
    HAVING count(*) > 1
),

shared AS (
    SELECT
        stall_times.met_at AS released_at,
        count(DISTINCT stall_times.run_id) AS run_count,
        sum(stall_times.trace_count)::BIGINT AS trace_count,
        string_agg(DISTINCT stall_times.host, ', ' ORDER BY stall_times.host) AS hosts,
        max(stall_times.longest_ms) AS longest_ms
    FROM stall_times
    SEMI JOIN crowded ON stall_times.met_at = crowded.met_at
    GROUP BY stall_times.met_at
    HAVING run_count > 1
),

per_run AS (
    SELECT
        time_bucket(INTERVAL 5 MINUTE, released_at) AS slot,
        run_id,
        count(*) AS stall_count
    FROM stall_times
    GROUP BY ALL
),

-- The pairs of stalls from different runs, counted without listing them.
per_slot AS (
    SELECT
        slot,
        (sum(stall_count) ** 2 - sum(stall_count ** 2)) / 2 AS pair_count
    FROM per_run
    GROUP BY slot
),

chance AS (
    SELECT
        slot::DATE AS slot_date,
        -- One stall meets another within the gap on either side of it, in a slot of 300 s.
        sum(pair_count) * (2 * _stall_gap_s()) / 300 AS meeting_count
    FROM per_slot
    GROUP BY slot_date
)

SELECT
    shared.*,
    count(*) OVER (PARTITION BY chance.slot_date) AS meetings_that_day_count,
    chance.meeting_count AS chance_meetings_count
FROM shared
INNER JOIN chance ON shared.released_at::DATE = chance.slot_date
ORDER BY shared.released_at

-- row: one example, in the order given
-- param run_ids VARCHAR[]: the runs
-- param seqs BIGINT[]: an event of each; NULL for its last
-- column run_name: the run's name
-- column ts: the time of the event
-- column path: its file
-- column line_number: its line
-- uses: located, runs
WITH asked AS (
    SELECT
        generate_subscripts($run_ids, 1) AS place,
        unnest($run_ids) AS run_id,
        unnest($seqs) AS seq
),

wanted AS MATERIALIZED ( -- noqa: ST03
    SELECT
        asked.place,
        runs.run_id,
        runs.run_name,
        runs.ended_at,
        coalesce(asked.seq, runs.event_count) AS seq
    FROM asked
    INNER JOIN runs ON asked.run_id = runs.run_id
)

SELECT
    run_name,
    coalesce(event_ts, ended_at) AS ts,
    path,
    line_number
FROM located('wanted')
ORDER BY place

-- row: the event with which a run first reached a milestone of `bootlake.toml`
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column milestone: its name
-- uses: stored_events
-- cached
WITH declared AS (
    SELECT
        unnest(getvariable('own_milestones')) AS milestone,
        unnest(getvariable('own_patterns')) AS pattern
),

-- A pattern that is not constant is compiled for each row, so all of them sift the events first.
sifted AS MATERIALIZED (
    SELECT
        run_id,
        seq,
        ts,
        message
    FROM stored_events
    WHERE
        len(getvariable('own_patterns')) > 0
        AND ts IS NOT NULL
        AND regexp_matches(message, getvariable('any_own_pattern'))
)

SELECT
    sifted.run_id,
    min(sifted.seq) AS seq,
    arg_min(sifted.ts, sifted.seq) AS ts,
    declared.milestone
FROM sifted
INNER JOIN declared ON regexp_matches(sifted.message, declared.pattern)
GROUP BY sifted.run_id, declared.milestone

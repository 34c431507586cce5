-- row: a phase. From `start`, each ends at the next milestone that 80% of bootstraps reach, after
--   the one before in 95% of them, with medians at least 0.5 s apart; or as `bootlake.toml` says
-- column phase_number: its place in the chain, from 1
-- column from_milestone: where it begins
-- column to_milestone: where it ends
-- uses: arrival_times, arrivals, bootstraps, logged_since, _family, _is_landmark
-- cached
WITH RECURSIVE basis AS MATERIALIZED (
    SELECT
        run_id,
        minor_version
    FROM bootstraps
    WHERE period = 'baseline' OR NOT getvariable('chain_from_baseline')
),

-- A version that cannot log a milestone has no say in whether it is usual.
able AS (
    SELECT
        logged_since.family,
        count(*) AS run_count
    FROM basis
    INNER JOIN logged_since ON basis.minor_version >= logged_since.minor_version
    GROUP BY logged_since.family
),

reach AS (
    SELECT
        milestone,
        if(getvariable('chain_from_baseline'), baseline_reached, reached) AS run_count,
        if(getvariable('chain_from_baseline'), baseline_p50_s, p50_s) AS p50_s
    FROM arrival_times
    WHERE _is_landmark(milestone)
),

usual AS MATERIALIZED (
    SELECT
        reach.milestone,
        reach.p50_s
    FROM reach
    INNER JOIN able ON _family(reach.milestone) = able.family
    WHERE 5 * reach.run_count >= 4 * able.run_count
),

-- Order takes a pair of milestones at a time, so it is judged on 2,000 runs. Ids are hashes,
-- which makes the lowest a fair sample, and the same one every time.
judges AS (
    SELECT run_id FROM basis
    ORDER BY run_id
    LIMIT 2000
),

judged AS MATERIALIZED (
    SELECT
        arrivals.run_id,
        arrivals.milestone,
        arrivals.seq,
        usual.p50_s
    FROM arrivals
    SEMI JOIN judges ON arrivals.run_id = judges.run_id
    INNER JOIN usual ON arrivals.milestone = usual.milestone
),

candidates AS (
    SELECT
        earlier.milestone AS from_milestone,
        later.milestone AS to_milestone,
        later.p50_s
    FROM judged AS earlier
    INNER JOIN judged AS later ON earlier.run_id = later.run_id
    WHERE later.p50_s >= earlier.p50_s + 0.5
    GROUP BY earlier.milestone, later.milestone, later.p50_s
    HAVING 20 * count(*) FILTER (later.seq > earlier.seq) >= 19 * count(*)
    UNION ALL
    SELECT
        'start' AS from_milestone,
        milestone AS to_milestone,
        p50_s
    FROM usual
    WHERE p50_s >= 0.5
),

links AS MATERIALIZED (
    SELECT
        from_milestone,
        first(to_milestone ORDER BY p50_s, to_milestone) AS to_milestone
    FROM candidates
    GROUP BY from_milestone
),

found AS (
    SELECT
        1 AS phase_number,
        from_milestone,
        to_milestone
    FROM links
    WHERE from_milestone = 'start'
    UNION ALL
    SELECT
        found.phase_number + 1 AS phase_number,
        links.from_milestone,
        links.to_milestone
    FROM found
    INNER JOIN links ON found.to_milestone = links.from_milestone
),

pinned AS (
    SELECT
        generate_subscripts(getvariable('pinned_chain'), 1) AS phase_number,
        unnest(getvariable('pinned_chain')) AS to_milestone
)

SELECT
    phase_number,
    from_milestone,
    to_milestone
FROM found
WHERE len(getvariable('pinned_chain')) = 0
UNION ALL
SELECT
    phase_number,
    lag(to_milestone, 1, 'start') OVER (ORDER BY phase_number) AS from_milestone,
    to_milestone
FROM pinned

-- The chain of each `cohort` of the bootstraps in the table named `source`, as in the view `chain`.
-- A row with `is_side` is a phase beside the chain. It ends at a milestone that only some clusters
-- have, or that races with another, and begins at the last one that steadily comes before it.
-- uses: _arrivals, _job_settings, logged_since, _family, _is_landmark
CREATE OR REPLACE MACRO _chains_of(source) AS TABLE
    WITH RECURSIVE members AS MATERIALIZED (
        SELECT
            run_id,
            cohort,
            job,
            minor_version
        FROM query_table(source)
    ),

    reached AS MATERIALIZED (
        SELECT
            members.cohort,
            _arrivals.run_id,
            _arrivals.milestone,
            _arrivals.elapsed_s
        FROM _arrivals
        INNER JOIN members ON _arrivals.run_id = members.run_id
        WHERE _is_landmark(_arrivals.milestone)
    ),

    -- A cluster that never came up has no say in which milestones are usual.
    basis AS MATERIALIZED (
        SELECT members.*
        FROM members
        SEMI JOIN reached ON members.run_id = reached.run_id
    ),

    -- Nor has a version that cannot log a milestone.
    able AS (
        SELECT
            basis.cohort,
            logged_since.family,
            count(*) AS cluster_count
        FROM basis
        INNER JOIN logged_since ON basis.minor_version >= logged_since.minor_version
        GROUP BY basis.cohort, logged_since.family
    ),

    times AS (
        SELECT
            cohort,
            milestone,
            count(*) AS cluster_count,
            median(elapsed_s) AS p50_s
        FROM reached
        GROUP BY cohort, milestone
    ),

    common AS MATERIALIZED (
        SELECT
            times.*,
            5 * times.cluster_count >= 4 * able.cluster_count AS is_usual
        FROM times
        INNER JOIN able ON times.cohort = able.cohort AND _family(times.milestone) = able.family
        WHERE is_usual OR times.cluster_count >= greatest(3, able.cluster_count / 10)
    ),

    -- Order takes a pair of milestones at a time, so it is judged on 2,000 clusters. Ids are
    -- hashes, which makes the lowest a fair sample, and the same one every time.
    judges AS (
        SELECT run_id FROM basis
        QUALIFY row_number() OVER (PARTITION BY cohort ORDER BY run_id) <= 2000
    ),

    judged AS MATERIALIZED (
        SELECT
            reached.*,
            common.p50_s,
            common.is_usual,
            count(*) OVER (PARTITION BY reached.cohort, reached.milestone) AS judge_count
        FROM reached
        SEMI JOIN judges ON reached.run_id = judges.run_id
        INNER JOIN common ON reached.cohort = common.cohort AND reached.milestone = common.milestone
    ),

    pairs AS MATERIALIZED (
        SELECT
            earlier.cohort,
            earlier.milestone AS from_milestone,
            later.milestone AS to_milestone,
            min(earlier.p50_s) AS from_s,
            min(later.p50_s) AS to_s,
            bool_and(earlier.is_usual AND later.is_usual) AS are_usual,
            count(*) / min(later.judge_count) AS together_share,
            count_if(later.elapsed_s >= earlier.elapsed_s) / count(*) AS ordered_share,
            count_if(abs(later.elapsed_s - earlier.elapsed_s) < 0.5) / count(*) AS close_share
        FROM judged AS earlier
        INNER JOIN judged AS later ON earlier.run_id = later.run_id
        WHERE
            later.p50_s > earlier.p50_s
            OR (later.p50_s = earlier.p50_s AND later.milestone > earlier.milestone)
        GROUP BY earlier.cohort, earlier.milestone, later.milestone
    ),

    candidates AS MATERIALIZED (
        SELECT
            cohort,
            from_milestone,
            to_milestone,
            from_s,
            to_s,
            are_usual,
            together_share
        FROM pairs
        WHERE to_s >= from_s + 0.5 AND ordered_share >= 0.95
        UNION ALL
        SELECT
            cohort,
            'start' AS from_milestone,
            milestone AS to_milestone,
            0 AS from_s,
            p50_s AS to_s,
            is_usual AS are_usual,
            1 AS together_share
        FROM common
        WHERE p50_s >= 0.5
    ),

    links AS MATERIALIZED (
        SELECT
            cohort,
            from_milestone,
            first(to_milestone ORDER BY to_s, to_milestone) AS to_milestone
        FROM candidates
        WHERE are_usual
        GROUP BY cohort, from_milestone
    ),

    found AS (
        SELECT
            1 AS phase_number,
            from_milestone,
            to_milestone,
            cohort
        FROM links
        WHERE from_milestone = 'start'
        UNION ALL
        SELECT
            found.phase_number + 1 AS phase_number,
            links.from_milestone,
            links.to_milestone,
            links.cohort
        FROM found
        INNER JOIN links
            ON found.cohort = links.cohort AND found.to_milestone = links.from_milestone
    ),

    -- What always comes in the same moment as another milestone needs no phase of its own.
    sides AS (
        SELECT
            candidates.cohort,
            candidates.to_milestone,
            first(candidates.from_milestone ORDER BY -candidates.from_s, candidates.from_milestone)
                AS from_milestone
        FROM candidates
        ANTI JOIN found
            ON candidates.cohort = found.cohort AND candidates.to_milestone = found.to_milestone
        ANTI JOIN pairs
            ON
                candidates.cohort = pairs.cohort
                AND candidates.to_milestone = pairs.to_milestone
                AND pairs.close_share * pairs.together_share >= 0.9
        WHERE candidates.together_share >= 0.9
        GROUP BY candidates.cohort, candidates.to_milestone
    ),

    sole_jobs AS (
        SELECT
            cohort,
            if(count(job) = count(*) AND min(job) = max(job), min(job), NULL) AS job
        FROM members
        GROUP BY cohort
    ),

    settings AS (
        SELECT
            sole_jobs.cohort,
            coalesce(nullif(_job_settings.chain, []), getvariable('pinned_chain')) AS phase_ends
        FROM sole_jobs
        LEFT JOIN _job_settings ON sole_jobs.job = _job_settings.job
    ),

    pinned AS MATERIALIZED (
        SELECT
            generate_subscripts(phase_ends, 1) AS phase_number,
            unnest(phase_ends) AS to_milestone,
            cohort
        FROM settings
    )

    SELECT
        found.phase_number,
        found.from_milestone,
        found.to_milestone,
        found.cohort,
        FALSE AS is_side
    FROM found
    ANTI JOIN pinned ON found.cohort = pinned.cohort
    UNION ALL
    SELECT
        NULL AS phase_number,
        sides.from_milestone,
        sides.to_milestone,
        sides.cohort,
        TRUE AS is_side
    FROM sides
    ANTI JOIN pinned ON sides.cohort = pinned.cohort
    UNION ALL
    SELECT
        phase_number,
        lag(to_milestone, 1, 'start') OVER (PARTITION BY cohort ORDER BY phase_number)
            AS from_milestone,
        to_milestone,
        cohort,
        FALSE AS is_side
    FROM pinned

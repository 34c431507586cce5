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
        SELECT
            run_id,
            row_number() OVER () AS judge
        FROM basis
        QUALIFY row_number() OVER (PARTITION BY cohort ORDER BY run_id) <= 2000
    ),

    spaced AS (
        SELECT
            *,
            row_number() OVER (ORDER BY cohort, p50_s, milestone) AS place,
            p50_s - lag(p50_s, 1, 0) OVER (PARTITION BY cohort ORDER BY p50_s, milestone) AS wait_s
        FROM common
    ),

    -- All pairs of a thousand Services would be too many. A milestone is compared with its nearest
    -- neighbours, and with the 40 that end the longest waits: in most cohorts, with all.
    placed AS MATERIALIZED (
        SELECT
            *,
            row_number() OVER (PARTITION BY cohort ORDER BY wait_s DESC, place ASC) <= 40 AS is_key
        FROM spaced
    ),

    compared AS (
        SELECT
            least(placed.place, other.place) AS from_place,
            greatest(placed.place, other.place) AS to_place
        FROM placed
        INNER JOIN placed AS other ON placed.cohort = other.cohort
        WHERE other.is_key AND placed.place != other.place
        UNION
        SELECT
            place AS from_place,
            place + unnest(range(1, 9)) AS to_place
        FROM placed
    ),

    judged AS MATERIALIZED (
        SELECT
            judges.judge,
            placed.place,
            reached.elapsed_s,
            count(*) OVER (PARTITION BY placed.place) AS judge_count
        FROM reached
        INNER JOIN judges ON reached.run_id = judges.run_id
        INNER JOIN placed ON reached.cohort = placed.cohort AND reached.milestone = placed.milestone
    ),

    shares AS (
        SELECT
            compared.from_place,
            compared.to_place,
            count(*) / min(later.judge_count) AS together_share,
            count_if(later.elapsed_s >= earlier.elapsed_s) / count(*) AS ordered_share,
            count_if(abs(later.elapsed_s - earlier.elapsed_s) < 0.5) / count(*) AS close_share
        FROM judged AS earlier
        INNER JOIN compared ON earlier.place = compared.from_place
        INNER JOIN judged AS later
            ON earlier.judge = later.judge AND compared.to_place = later.place
        GROUP BY compared.from_place, compared.to_place
    ),

    pairs AS MATERIALIZED (
        SELECT
            shares.*,
            earlier.cohort,
            earlier.milestone AS from_milestone,
            later.milestone AS to_milestone,
            earlier.p50_s AS from_s,
            later.p50_s AS to_s,
            earlier.is_usual AND later.is_usual AS are_usual
        FROM shares
        INNER JOIN placed AS earlier ON shares.from_place = earlier.place
        INNER JOIN placed AS later ON shares.to_place = later.place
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

-- row: a build, with the type that its cohort goes by
-- column build_id: the build
-- column usual_type: for a build that has no type, the first by name among those of its job and
--   branch. An older release stored no types, and its runs must stay in their job's baseline.
-- uses: stored_builds
SELECT
    build_id,
    min(build_type) OVER (PARTITION BY job, branch) AS usual_type
FROM stored_builds

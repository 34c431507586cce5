-- row: a build that passed or failed, with the columns of `_builds`. Of the presubmit builds of
--   one change only the last counts.
-- uses: _builds
SELECT *
FROM _builds
WHERE outcome IS NOT NULL
QUALIFY change IS NULL OR build_type IS DISTINCT FROM 'presubmit' OR row_number() OVER (
    PARTITION BY cohort, job, build_type, change ORDER BY started_at DESC, build_id ASC
) = 1

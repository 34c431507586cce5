-- row: an input that could not be read or fetched
-- column path: the file, or the address of a build
-- column reason: why it failed
-- column ingested_at: when
-- column build_id: the build in whose folder it lies, or whose id its address ends with
-- uses: stored_builds, stored_sources
-- cached
WITH failed AS MATERIALIZED (
    SELECT
        source_id,
        path,
        reason,
        ingested_at,
        string_split(path, '/') AS steps
    FROM stored_sources
    WHERE status = 'failed'
),

folders AS (
    SELECT
        source_id,
        unnest(list_transform(
            range(1, len(steps) + 1), LAMBDA depth: array_to_string(steps[:depth], '/')
        )) AS path
    FROM failed
),

owners AS (
    SELECT
        folders.source_id,
        stored_builds.build_id
    FROM stored_builds
    INNER JOIN folders ON stored_builds.path = folders.path
    UNION ALL
    SELECT
        failed.source_id,
        stored_builds.build_id
    FROM stored_builds
    INNER JOIN failed ON stored_builds.build = failed.steps[-1]
    WHERE contains(failed.path, '://') AND contains(stored_builds.path, '://')
)

SELECT
    failed.path,
    failed.reason,
    failed.ingested_at,
    min(owners.build_id) AS build_id
FROM failed
LEFT JOIN owners ON failed.source_id = owners.source_id
GROUP BY ALL

-- row: a row of `builds`, from the labels of the runs in a store of an older format
-- uses: stored_build_runs, stored_runs
WITH pairs AS (
    SELECT
        links.build_id,
        stored_runs.started_at,
        unnest(map_entries(stored_runs.labels), recursive := TRUE) -- noqa: AL03
    FROM stored_runs
    INNER JOIN stored_build_runs AS links ON stored_runs.run_id = links.run_id
),

-- The labels on which the runs do not differ. Of several results, a bad one counts.
shared AS (
    SELECT
        build_id,
        key,
        min(started_at) AS started_at,
        if(
            key = 'result',
            first(upper(value) ORDER BY upper(value) = 'SUCCESS', upper(value)),
            min(value)
        ) AS shared_value
    FROM pairs
    GROUP BY build_id, key
    HAVING key = 'result' OR min(value) = max(value)
),

labelled AS (
    SELECT
        build_id,
        min(started_at) AS started_at,
        map(list(key ORDER BY key), list(shared_value ORDER BY key)) AS labels
    FROM shared
    GROUP BY build_id
)

SELECT
    build_id,
    labels['job'] AS job,
    labels['build'] AS build,
    labels['branch'] AS branch,
    labels['build_type'] AS build_type,
    labels['change'] AS change,
    labels['revision'] AS revision,
    labels['url'] AS url,
    labels['result'] AS result,
    started_at,
    NULL::TIMESTAMP AS finished_at,
    NULL::VARCHAR AS path,
    labels
FROM labelled

-- row: any stored log of another component, with its build and its cluster. No filter changes that.
-- column log_id: the log
-- column component: whose it is
-- column build_id: the build in whose folder it lay, or that its labels name, else its cluster's
-- column cluster_id: its cluster, if it has one
-- column shift: what to add to its times where its year, or its cluster's, is a guess
-- uses: _memberships, stored_build_runs, stored_builds, stored_component_logs, stored_runs,
--   _elapsed_s, _is_guess
-- cached
WITH logs AS MATERIALIZED (
    SELECT
        stored.*,
        builds.build_id
    FROM stored_component_logs AS stored
    LEFT JOIN stored_builds AS builds
        ON
            stored.labels['build'] = builds.build
            AND (
                stored.labels['job'] IS NOT DISTINCT FROM builds.job
                OR starts_with(stored.path, builds.path || '/')
            )
    QUALIFY row_number() OVER (PARTITION BY stored.log_id ORDER BY builds.build_id) = 1
),

-- A healthy etcd can have fallen silent before the server starts, hence the minute.
servers AS MATERIALIZED (
    SELECT
        stored.path,
        stored.year_from,
        links.build_id,
        stored.labels['build'] AS build,
        _memberships.cluster_id,
        min(stored.started_at) OVER own AS started_at,
        max(stored.ended_at) OVER own AS ended_at,
        INTERVAL 1 MINUTE AS slack
    FROM stored_runs AS stored
    INNER JOIN _memberships ON stored.run_id = _memberships.run_id
    LEFT JOIN stored_build_runs AS links ON stored.run_id = links.run_id
    WHERE EXISTS (SELECT 1 FROM logs)
    WINDOW own AS (PARTITION BY _memberships.cluster_id)
),

both_sides AS (
    SELECT * FROM servers
    UNION ALL BY NAME
    SELECT
        log_id,
        component,
        path,
        year_from,
        build_id,
        labels['build'] AS build,
        started_at,
        ended_at
    FROM logs
),

-- A place is a folder, a bundle's own path, or a build, which counts as the farthest.
places AS MATERIALIZED (
    SELECT
        *,
        string_split(path, '/') AS parts,
        unnest(range(len(parts) + 1)) AS depth,
        len(parts) - depth AS height,
        if(depth = 0, build_id, array_to_string(parts[:depth], '/')) AS place
    FROM both_sides
),

server_places AS MATERIALIZED (
    SELECT * FROM places
    WHERE log_id IS NULL
),

-- A log looks no further than the nearest folder that has any server's log.
log_places AS (
    SELECT places.*
    FROM places
    SEMI JOIN server_places ON places.place = server_places.place
    WHERE places.log_id IS NOT NULL
    QUALIFY places.depth IN (0, max(places.depth) OVER (PARTITION BY places.log_id))
),

shared_places AS (
    SELECT * FROM log_places
    UNION ALL
    SELECT server_places.* FROM server_places
    SEMI JOIN log_places ON server_places.place = log_places.place
),

-- Pairs are formed by the day of the year, or one flat folder would pair all with all.
dated AS (
    SELECT
        * EXCLUDE (parts),
        unnest(list_distinct(list_transform(
            generate_series(
                (started_at - coalesce(slack, INTERVAL 0 DAY))::DATE,
                (ended_at + coalesce(slack, INTERVAL 0 DAY))::DATE,
                INTERVAL 1 DAY
            ),
            LAMBDA each_day: strftime(each_day, '%m-%d')
        ))) AS day
    FROM shared_places
),

pairs AS (
    SELECT
        own.*,
        server.cluster_id AS found_id,
        server.build_id AS found_build_id,
        server.path AS server_path,
        if(
            _is_guess(own.year_from) OR _is_guess(server.year_from),
            round(_elapsed_s(own.started_at, server.started_at) / 31557600)::INTEGER,
            0
        ) AS years,
        greatest(
            _elapsed_s(server.ended_at, own.started_at + to_years(years)),
            _elapsed_s(own.ended_at + to_years(years), server.started_at),
            0
        ) AS apart_s,
        abs(_elapsed_s(server.started_at, own.started_at + to_years(years))) AS later_s
    FROM dated AS own
    INNER JOIN dated AS server ON own.place = server.place AND own.day = server.day
    WHERE
        own.log_id IS NOT NULL AND server.log_id IS NULL
        AND coalesce(own.build_id = server.build_id, own.build = server.build, TRUE)
        AND apart_s <= epoch(server.slack)
),

nearest AS MATERIALIZED (
    SELECT * FROM pairs
    QUALIFY row_number() OVER (
        PARTITION BY log_id
        ORDER BY
            -depth, abs(years), apart_s > 10, levenshtein(path, server_path), apart_s, later_s,
            found_id
    ) = 1
),

-- Where a cluster has a nearer log of that time, this one is of a neighbour that left no server's.
kept AS (
    SELECT nearest.*
    FROM nearest
    ANTI JOIN nearest AS rival
        ON
            nearest.found_id = rival.found_id
            AND nearest.component = rival.component
            AND nearest.depth < rival.depth
            AND nearest.height > rival.height
            AND nearest.ended_at >= rival.started_at
            AND (nearest.started_at <= rival.ended_at OR nearest.component = 'etcd')
)

SELECT
    logs.log_id,
    logs.component,
    coalesce(logs.build_id, kept.found_build_id) AS build_id,
    kept.found_id AS cluster_id,
    to_years(coalesce(kept.years, 0)) AS shift
FROM logs
LEFT JOIN kept ON logs.log_id = kept.log_id

-- row: a log of another component, with its build and its cluster. No filter changes those, but it
--   leaves out the logs of other times.
-- column log_id: the log
-- column component: whose it is
-- column build_id: the build in whose folder it lay, or that its labels name, else its cluster's
-- column cluster_id: its cluster, if it has one
-- column shift: what to add to its times where its year, or its cluster's, is a guess
-- uses: _members, _memberships, stored_build_runs, stored_builds, stored_component_logs,
--   stored_runs, _elapsed_s, _is_guess, _meets_in_any_year
-- cached
WITH lives AS MATERIALIZED (
    SELECT
        cluster_id,
        min(started_at) AS started_at,
        max(ended_at) AS ended_at
    FROM _memberships
    WHERE EXISTS (SELECT 1 FROM stored_component_logs)
    GROUP BY cluster_id
),

-- A log with no cluster is chosen by its own time, and must be tried on all clusters of that time.
span AS MATERIALIZED (
    SELECT
        least(min(started_at), getvariable('since')) AS started_at,
        greatest(max(ended_at), least(
            getvariable('until'), (SELECT max(own.started_at) FROM stored_component_logs AS own)
        )) AS ended_at
    FROM lives
    WHERE
        cluster_id IN (SELECT _members.cluster_id FROM _members)
        OR (ended_at >= getvariable('since') AND started_at < getvariable('until'))
),

logs AS MATERIALIZED (
    SELECT
        stored.*,
        builds.build_id
    FROM stored_component_logs AS stored
    INNER JOIN span ON _meets_in_any_year(stored, span, 0) -- noqa: RF02
    LEFT JOIN stored_builds AS builds
        ON
            stored.labels['build'] = builds.build
            AND (
                stored.labels['job'] IS NOT DISTINCT FROM builds.job
                OR starts_with(stored.path, builds.path || '/')
            )
    QUALIFY row_number() OVER (PARTITION BY stored.log_id ORDER BY builds.build_id) = 1
),

near_lives AS (
    SELECT lives.*
    FROM lives, span
    WHERE _meets_in_any_year(
        lives, span, -- noqa: RF02
        (SELECT max(_elapsed_s(logs.started_at, logs.ended_at)) FROM logs)
    )
),

-- A healthy etcd can have fallen silent before the server starts, hence the minute.
servers AS MATERIALIZED (
    SELECT
        stored.path,
        stored.year_from,
        links.build_id,
        stored.labels['build'] AS build,
        near_lives.*,
        INTERVAL 1 MINUTE AS slack
    FROM stored_runs AS stored
    INNER JOIN (
        _memberships INNER JOIN near_lives ON _memberships.cluster_id = near_lives.cluster_id
    ) ON stored.run_id = _memberships.run_id
    LEFT JOIN stored_build_runs AS links ON stored.run_id = links.run_id
),

-- A place is a folder, a bundle's own path, or a build, which counts as the farthest.
places AS MATERIALIZED (
    SELECT
        log_id,
        build_id,
        string_split(path, '/') AS parts,
        unnest(range(len(parts) + 1)) AS depth,
        if(depth = 0, build_id, array_to_string(parts[:depth], '/')) AS place
    FROM logs
),

-- In the order of paths, all that lies in a folder comes right after it.
in_order AS (
    SELECT DISTINCT
        place || '/' AS path,
        NULL AS server_path
    FROM places
    WHERE depth > 0
    UNION ALL
    SELECT
        stored_runs.path || '/' AS path,
        stored_runs.path || '/' AS server_path
    FROM stored_runs
    WHERE EXISTS (SELECT 1 FROM logs)
),

with_servers AS (
    SELECT path FROM in_order
    QUALIFY server_path IS NULL AND starts_with(
        last_value(server_path IGNORE NULLS) OVER (
            ORDER BY path DESC, server_path ASC NULLS LAST ROWS UNBOUNDED PRECEDING
        ),
        path
    )
),

-- A log looks no further than the nearest folder that has any server's log, of whatever time.
log_places AS MATERIALIZED (
    SELECT
        log_id,
        depth,
        len(parts) - depth AS height,
        place
    FROM places
    WHERE depth = 0 OR place || '/' IN (SELECT with_servers.path FROM with_servers)
    QUALIFY depth IN (0, max(depth) OVER (PARTITION BY log_id))
),

depths AS (
    SELECT DISTINCT depth FROM log_places
),

server_places AS (
    SELECT
        servers.*,
        if(
            depths.depth = 0,
            servers.build_id,
            array_to_string(string_split(servers.path, '/')[:depths.depth], '/')
        ) AS place
    FROM servers
    CROSS JOIN depths
),

shared_places AS (
    SELECT
        log_places.*,
        logs.component,
        logs.path,
        logs.year_from,
        logs.build_id,
        logs.labels['build'] AS build,
        logs.started_at,
        logs.ended_at
    FROM log_places
    INNER JOIN logs ON log_places.log_id = logs.log_id
    WHERE log_places.place IS NOT NULL
    UNION ALL BY NAME
    SELECT server_places.* FROM server_places
    SEMI JOIN log_places ON server_places.place = log_places.place
),

-- Pairs are formed by the day of the year, or one flat folder would pair all with all.
dated AS (
    SELECT
        *,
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

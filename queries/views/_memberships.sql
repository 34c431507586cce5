-- row: any stored run, with its cluster. No filter changes that.
-- column run_id: the run
-- column cluster_id: the run that bootstrapped its cluster, else that cluster's first run
-- column node: its host or, if that is unknown, its pod
-- column started_at: when it started
-- column ended_at: the time of its latest record
-- column start_kind: how it started
-- column end_kind: how it ended
-- uses: _run_places, stored_endpoints, _elapsed_s, _longest_pause, _network
-- cached
WITH listed AS (
    SELECT
        run_id,
        flatten(list(string_split(addresses, ' '))) AS addresses
    FROM stored_endpoints
    GROUP BY run_id
),

-- What one run of a node has listed speaks for its failed starts too.
joiners AS MATERIALIZED (
    SELECT
        places.*,
        flatten(list(DISTINCT listed.addresses) OVER (
            PARTITION BY places.place, places.attempt, places.node
        )) AS addresses
    FROM _run_places AS places
    LEFT JOIN listed ON places.run_id = listed.run_id
    WHERE places.start_kind != 'bootstrap'
),

openers AS (
    SELECT
        places.*,
        coalesce(listed.addresses, []) AS addresses
    FROM _run_places AS places
    SEMI JOIN joiners ON places.place = joiners.place
    LEFT JOIN listed ON places.run_id = listed.run_id
    WHERE places.start_kind = 'bootstrap'
),

pairs AS (
    SELECT
        joiners.run_id,
        openers.run_id AS cluster_id,
        coalesce(joiners.node = openers.node, FALSE) AS is_same_node,
        coalesce(
            is_same_node
            OR list_contains(joiners.addresses, openers.host)
            OR list_contains(openers.addresses, joiners.host)
            OR list_has_any(joiners.addresses, openers.addresses),
            FALSE
        ) AS is_shown,
        -- A server that has listed only others is of another cluster.
        (len(joiners.addresses) = 0 OR coalesce(openers.host, openers.addresses[1]) IS NULL)
        AND coalesce(
            joiners.build_id IS NOT NULL AND _network(joiners.host) = _network(openers.host)
            OR joiners.host = openers.host,
            TRUE
        ) AS is_possible,
        -- Only a failed start comes before the bootstrap. Nodes can start at once, on two clocks.
        _elapsed_s(joiners.started_at, openers.started_at) <= 60
        OR (joiners.start_kind = 'unknown' AND (is_shown OR joiners.host IS NULL)) AS is_in_time,
        greatest(
            _elapsed_s(openers.ended_at, joiners.started_at),
            _elapsed_s(joiners.ended_at, openers.started_at),
            0
        ) AS apart_s,
        _elapsed_s(openers.started_at, joiners.started_at) AS later_s
    FROM joiners
    INNER JOIN openers ON joiners.place = openers.place AND joiners.attempt = openers.attempt
),

in_same_place AS MATERIALIZED (
    SELECT
        run_id,
        arg_min(cluster_id, (NOT is_shown, apart_s, abs(later_s), cluster_id)) AS cluster_id
    FROM pairs
    WHERE (is_shown OR is_possible) AND is_in_time
    GROUP BY run_id
),

others AS MATERIALIZED (
    SELECT joiners.*
    FROM joiners
    ANTI JOIN in_same_place ON joiners.run_id = in_same_place.run_id
),

-- Outside a build, each node has its own file. Test clusters all have the same addresses, so a
-- node joins the bootstrap that it lists and with which it shares the deepest folder.
seekers AS MATERIALIZED (
    SELECT
        others.*,
        peers.address
    FROM others, unnest(list_distinct(others.addresses)) AS peers (address)
    WHERE others.build_id IS NULL AND peers.address IS DISTINCT FROM others.host
),

both_sides AS (
    SELECT * FROM seekers
    UNION ALL BY NAME
    SELECT
        places.*,
        places.host AS address
    FROM _run_places AS places
    SEMI JOIN seekers ON places.host = seekers.address
    WHERE places.start_kind = 'bootstrap' AND places.build_id IS NULL
),

folders AS MATERIALIZED (
    SELECT
        run_id,
        start_kind,
        address,
        started_at,
        ended_at,
        job,
        string_split(path, '/') AS parts,
        unnest(range(len(parts))) AS depth
    FROM both_sides
),

opener_folders AS (
    SELECT
        *,
        array_to_string(parts[:depth], '/') AS folder
    FROM folders
    WHERE start_kind = 'bootstrap'
),

in_same_folder AS (
    SELECT
        own.run_id,
        arg_max(opener.run_id, (own.depth, opener.started_at, opener.run_id)) AS cluster_id
    FROM folders AS own
    ASOF JOIN opener_folders AS opener
        ON
            array_to_string(own.parts[:own.depth], '/') = opener.folder
            AND own.depth = opener.depth
            AND own.address = opener.address
            AND own.job = opener.job
            AND own.started_at >= opener.started_at
    WHERE own.start_kind != 'bootstrap' AND own.started_at < opener.ended_at + _longest_pause()
    GROUP BY own.run_id
),

-- What has found no bootstrap stays together: a crash loop is one cluster, however long.
remaining AS (
    SELECT
        others.run_id,
        coalesce(
            in_same_folder.cluster_id,
            first_value(in_same_folder.cluster_id IGNORE NULLS) OVER together,
            first_value(others.run_id) OVER together
        ) AS cluster_id
    FROM others
    LEFT JOIN in_same_folder ON others.run_id = in_same_folder.run_id
    WINDOW together AS (
        PARTITION BY
            others.place,
            others.attempt,
            if(others.build_id IS NULL, others.host, _network(others.host))
        ORDER BY others.started_at, others.run_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
)

SELECT
    places.run_id,
    coalesce(in_same_place.cluster_id, remaining.cluster_id, places.run_id) AS cluster_id,
    places.node,
    places.started_at,
    places.ended_at,
    places.start_kind,
    places.end_kind
FROM _run_places AS places
LEFT JOIN in_same_place ON places.run_id = in_same_place.run_id
LEFT JOIN remaining ON places.run_id = remaining.run_id

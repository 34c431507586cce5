-- The signs in the logs of etcd and the controller manager. `signs.sql` says what each one means.

-- What etcd's members log in the table named `logged`, which has a row for each span and event.
CREATE MACRO _etcd_signs(logged) AS TABLE
    WITH of_members AS (
        SELECT
            *,
            -- "raft.node: a1 elected leader b2 at term 2", or "changed leader from a1 to b2 at ..."
            if(kind = 'leader_elected', try_cast(subject AS BIGINT), NULL) AS term,
            split_part(message, ' ', 2) = split_part(message, ' ', -4) AS is_own_vote,
            last_value(if(term IS NULL, NULL, is_own_vote) IGNORE NULLS) OVER so_far AS leads,
            max(term) OVER so_far AS known_term,
            ts = min(ts) OVER (PARTITION BY span, term) AND term IS NOT NULL AS opens_term,
            min(if(kind = 'leader_elected', ts, NULL))
                OVER (PARTITION BY span, log_id ORDER BY seq DESC) AS led_at
        FROM query_table(logged)
        WHERE component = 'etcd'
        WINDOW so_far AS (PARTITION BY span, log_id ORDER BY seq)
    ),

    of_cluster AS (
        SELECT
            *,
            min(if(opens_term, ts, NULL)) OVER later AS elected_at,
            min(if(kind = 'serving', ts, NULL)) OVER later AS serving_at,
            bool_or(NOT leads) OVER whole OR node_count > 1 AS has_followers,
            -- A member that finds its old leader again was only cut off itself.
            max(term) OVER whole > known_term OR leads
            OR 2 * count_if(kind = 'leader_lost' AND led_at IS NULL) OVER whole > node_count
                AS is_loss_of_all
        FROM of_members
        WINDOW whole AS (PARTITION BY span), later AS (PARTITION BY span ORDER BY ts DESC)
    ),

    signed AS (
        SELECT
            *,
            kind = 'leader_lost' OR contains(message, ' changed leader ') AS is_loss,
            CASE
                WHEN kind = 'shutdown' OR severity = 'fatal'
                    THEN if(has_followers OR serving_at IS NULL, NULL, 'etcd_away')
                WHEN kind = 'leader_lost' AND is_loss_of_all IS NOT TRUE THEN 'follower_slow'
                WHEN kind = 'leader_lost' AND coalesce(_elapsed_s(ts, led_at) >= 4, TRUE)
                    THEN 'no_leader'
                WHEN is_loss THEN 'election'
                WHEN kind IN ('leader_elected', 'serving') THEN NULL
                WHEN NOT leads THEN if(kind = 'slow_sync', 'follower_sync', 'follower_slow')
                WHEN kind = 'slow_sync' THEN 'sync'
                ELSE 'etcd'
            END AS sign
        FROM of_cluster
    )

    SELECT
        span,
        sign,
        -- A leader is missed after 1 to 2 s, and the requests that it took with it after 7 s.
        _after(ts, -if(is_loss, 2000, coalesce(duration_ms, 0))) AS from_ts,
        CASE
            WHEN sign = 'etcd_away' THEN serving_at
            WHEN sign = 'election' THEN _after(led_at, if(is_audited, 7000, 0))
            WHEN sign = 'no_leader' THEN coalesce(least(elected_at, led_at), signed.to_ts)
            WHEN is_loss THEN coalesce(led_at, signed.to_ts)
            ELSE ts
        END AS to_ts,
        CASE
            WHEN sign = 'etcd_away' THEN message
            WHEN sign IN ('no_leader', 'election') THEN coalesce(host, 'a member')
            WHEN has_followers
                THEN concat(', on ', host || ', ', CASE leads
                    WHEN TRUE THEN 'the leader' WHEN FALSE THEN 'a follower' ELSE 'a member'
                END)
        END AS words,
        source_id,
        line_number
    FROM signed;

-- The times in which no controller manager was at work, by the table named `logged`.
CREATE MACRO _manager_signs(logged) AS TABLE
    WITH managers AS (
        SELECT
            *,
            min(ts) FILTER (kind = 'lease_acquired') OVER (PARTITION BY span, log_id)
                AS acquired_at,
            kind = 'lease_error' AND regexp_matches(message, 'connection (?:refused|reset)|EOF')
            AND ts > greatest(acquired_at, from_ts - INTERVAL 15 SECOND) AS is_cut_off
        FROM query_table(logged)
        WHERE component = 'kube-controller-manager'
    ),

    leaders AS (
        SELECT
            span,
            to_ts AS span_to,
            lead(acquired_at) OVER (PARTITION BY span ORDER BY acquired_at) AS replaced_at,
            min(ts) FILTER (kind = 'lease_lost') AS lost_at,
            min(ts) FILTER (is_cut_off) AS cut_from,
            max(ts) FILTER (is_cut_off) AS cut_to,
            arg_max({ 'source_id': source_id, 'line_number': line_number }, (is_cut_off, seq))
                AS example
        FROM managers
        WHERE acquired_at IS NOT NULL
        GROUP BY span, to_ts, log_id, acquired_at
    )

    SELECT
        span,
        unnest(['cut_off', 'leaderless']) AS sign,
        -- A lease lasts 15 s.
        unnest([cut_from, coalesce(lost_at, replaced_at - INTERVAL 15 SECOND)]) AS from_ts,
        coalesce(if(sign = 'cut_off' AND lost_at IS NULL, cut_to, replaced_at), span_to) AS to_ts,
        example['source_id'] AS source_id,
        example['line_number'] AS line_number
    FROM leaders;

-- All the signs in those logs, for the table named `spans`.
CREATE MACRO _neighbour_signs(spans) AS TABLE
    WITH neighbours AS (
        SELECT
            own.span,
            own.from_ts,
            own.to_ts,
            own.is_audited,
            own.node_count,
            _logs.log_id,
            _logs.component,
            _logs.host,
            _logs.shift
        FROM query_table(spans) AS own
        INNER JOIN _logs ON own.cluster_id = _logs.cluster_id
        WHERE
            _logs.component IN ('etcd', 'kube-controller-manager')
            AND NOT contains(_logs.path, 'etcd-events')
    ),

    logged AS MATERIALIZED (
        SELECT
            neighbours.* EXCLUDE (shift),
            stored.* EXCLUDE (log_id, attrs, template) REPLACE (stored.ts + neighbours.shift AS ts)
        FROM stored_component_events AS stored
        INNER JOIN neighbours ON stored.log_id = neighbours.log_id
        WHERE
            stored.kind IN (
                'leader_elected', 'leader_lost', 'serving', 'shutdown',
                'lease_acquired', 'lease_error', 'lease_lost'
            )
            OR stored.severity = 'fatal'
            OR stored.kind IN ('slow_sync', 'slow_apply', 'slow_call', 'trace')
            AND stored.duration_ms >= _slow_ms()
            AND stored.ts + neighbours.shift > neighbours.from_ts
            -- A long list, or a compaction, is slow on the quickest etcd.
            AND stored.subject IS DISTINCT FROM 'compact'
            AND NOT regexp_matches(concat(stored.message, stored.attrs), 'range_end:[^;]')
    )

    SELECT * FROM _etcd_signs('logged')
    UNION ALL BY NAME
    SELECT * FROM _manager_signs('logged');

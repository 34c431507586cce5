-- For each delayed row of the table named `spans`, the one of its `signs` that decides, and whether
-- it is `shown`. A sign must explain half of the time lost, or a third if it comes from traces,
-- which miss all waits under 500 ms. What is only inferred from the audit log must explain 1 s too,
-- since a busy host gives that much of anything. The first that fits is taken, so measurements go
-- first.
CREATE OR REPLACE MACRO _verdicts_of(spans, signs) AS TABLE
    WITH gathered AS (
        SELECT
            span,
            map(list(sign), list(excess_s)) AS excess,
            list(sign) FILTER (is_unusual) AS unusual,
            bool_or(sign = 'txn' AND is_staggered) AS is_staggered,
            bool_or(sign = 'refused' AND is_certain) AS is_certain,
            bool_or(sign = 'hook_denied' AND is_unusual AND wait_count >= 3) AS was_often_denied,
            bool_or(sign = 'listing' AND wait_count >= 5 AND wait_count >= 2 * stretch_count)
                AS lists_overlap,
            -- One stretch can be a frozen etcd, and one client's writes can be a webhook.
            bool_or(sign = 'still' AND stretch_count >= 3 AND client_count > 1 AND has_read)
                AS all_stood_still
        FROM query_table(signs)
        GROUP BY span
    ),

    weighed AS (
        SELECT
            own.*,
            gathered.* EXCLUDE (span, excess), -- noqa: RF02
            -- A log can end where a phase begins, and half of no time must not pass for evidence.
            greatest(own.lost_s / 2, 0.1) AS half_s,
            greatest(own.lost_s / 3, 0.1) AS third_s,
            list_contains(own.logs, 'audit') AS has_audit,
            list_contains(own.logs, 'etcd') AS has_etcd,
            coalesce(gathered.excess['slow'], 0) AS slow_s,
            coalesce(gathered.excess['etcd'], 0) AS etcd_s,
            coalesce(gathered.excess['held'], 0) AS held_s,
            coalesce(gathered.excess['still'], 0) AS still_s,
            coalesce(gathered.excess['txn'], 0) AS txn_s,
            coalesce(gathered.excess['computing'], 0) AS computing_s,
            gathered.excess AS of_sign,
            has_audit AND slow_s < third_s AS was_quick,
            -- A second etcd, or a follower, can be slow and hold nobody up.
            greatest(gathered.excess['unhooked'], held_s, still_s, txn_s) >= third_s AS was_felt,
            -- A request that lasts through several pauses is not `still`, so a part must do.
            gathered.all_stood_still AND still_s >= greatest(slow_s / 3, 2 * held_s, 4 * etcd_s)
            AND (has_etcd OR computing_s > 0) IS TRUE AS was_paused
        FROM query_table(spans) AS own -- noqa: RF02
        LEFT JOIN gathered ON own.span = gathered.span
        WHERE own.is_delayed
    ),

    decided AS (
        SELECT
            *,
            CASE
                WHEN NOT has_ended AND list_contains(unusual, 'refused') THEN 'refused'
                WHEN NOT has_ended AND of_sign['hook_down'] > 0 THEN 'hook_down'
                WHEN
                    of_sign['hook_traced'] >= third_s AND was_paused IS NOT TRUE
                    AND of_sign['hook_traced'] > greatest(txn_s, 2 * computing_s)
                    THEN 'hook_traced'
                WHEN of_sign['hook_timed'] >= half_s AND was_paused IS NOT TRUE THEN 'hook_timed'
                -- A wait of over 1 s would be traced.
                WHEN
                    of_sign['sync'] >= half_s
                    AND (was_felt OR NOT list_has_any(logs, ['audit', 'traces']))
                    THEN 'sync'
                WHEN
                    of_sign['flood'] >= half_s AND list_contains(unusual, 'flood')
                    AND of_sign['crowded'] >= third_s
                    THEN 'flood'
                WHEN
                    NOT has_audit AND of_sign['listing'] >= third_s AND lists_overlap
                    AND of_sign['listing'] > greatest(txn_s, etcd_s)
                    THEN 'listing'
                WHEN
                    etcd_s >= half_s
                    AND (was_felt OR (NOT has_audit AND coalesce(of_sign['sync'], 0) = 0))
                    THEN 'etcd'
                WHEN held_s >= greatest(half_s, 1) AND was_paused IS NOT TRUE THEN 'held'
                WHEN
                    of_sign['hook_called'] >= greatest(half_s, 1, 2 * of_sign['unhooked'])
                    THEN 'hook_called'
                WHEN of_sign['hook_down'] >= half_s THEN 'hook_down'
                WHEN of_sign['refused'] >= half_s THEN 'refused'
                WHEN was_paused AND slow_s >= greatest(half_s, 1) THEN 'still'
                WHEN of_sign['silent'] >= half_s AND held_s < third_s THEN 'silent'
                WHEN of_sign['hook_failed'] >= half_s THEN 'hook_failed'
                WHEN was_often_denied AND NOT has_audit THEN 'hook_denied'
                -- A paused server blames etcd too. If etcd's log does not, more must show it.
                WHEN
                    txn_s >= third_s AND txn_s > 4 * computing_s AND was_paused IS NOT TRUE
                    AND (is_staggered OR etcd_s >= third_s OR NOT (has_etcd OR has_audit))
                    THEN 'txn'
                WHEN end_cause IS NOT NULL THEN 'ended'
                WHEN of_sign['failed'] >= if(has_ended, third_s, 0.001) THEN 'failed'
                WHEN
                    was_quick AND lost_s - slow_s >= 1 AND (has_ended OR ending_user IS NOT NULL)
                    -- The server reaches these by itself, and waits for no client.
                    AND to_milestone NOT IN (
                        'serving', 'priority_classes', 'service:default/kubernetes'
                    )
                    THEN 'idle'
                WHEN to_milestone = 'serving' THEN 'starting'
                ELSE 'none'
            END AS sign
        FROM weighed
    )

    SELECT
        span,
        sign,
        slow_s,
        txn_s,
        CASE sign
            WHEN 'sync' THEN was_felt OR of_sign['apply'] >= third_s
            WHEN 'etcd' THEN NOT list_has_any(unusual, ['flood', 'listing']) AND has_audit
            WHEN 'refused' THEN is_certain AND NOT has_ended
            -- A paused server charges its pause to a webhook too, so others must have been served.
            WHEN 'hook_traced' THEN has_audit AND slow_s - still_s >= half_s
            WHEN 'hook_timed' THEN slow_s - still_s >= half_s
        END IS TRUE AS is_shown
    FROM decided

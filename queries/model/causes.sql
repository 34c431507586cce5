-- Why a phase was slow, or never ended. `_causes_of` lays the signs of `signs.sql` over the phase,
-- `_verdicts_of` picks one, and `_evidence` words it. After a change here, run
-- `python -m benchmarks.causes`.

-- The time that a delay's sign covers, in words.
CREATE MACRO _timed(delay) AS
format('{:.1f} s (the longest {:.0f} ms)', delay.seconds, delay.longest_s * 1000);

-- The sentence for a delay's sign. `delay` is a row as `_causes_of` has it.
-- noqa: disable=LT02
CREATE MACRO _evidence(delay) AS CASE delay.sign
    WHEN 'sync' THEN format(
        'etcd timed {} of its disk at {}.', _counted(delay.wait_count, 'slow sync'), _timed(delay)
    )
    WHEN 'etcd' THEN format('etcd logged slow work for {}. ', _timed(delay))
        || 'It reports only syncs over 1 s, so this can be its disk, its CPU or its peers.'
    WHEN 'held' THEN format('For {} the audit log has requests arriving ', _timed(delay))
        || 'and waiting, and no write ending: the server ran, and etcd did not answer.'
    WHEN 'txn' THEN format(
        'Traces show {} to etcd taking {}. A paused server looks the same{}.',
        _counted(delay.wait_count, 'call'),
        _timed(delay),
        if(list_contains(delay.logs, 'audit'), '', '; an audit log would tell')
    )
    WHEN 'hook_traced' THEN format(
        'Traces show {} to the webhook taking {}.',
        _counted(delay.wait_count, 'call'),
        _timed(delay)
    )
    WHEN 'hook_timed' THEN format(
        'The audit log charges webhooks with {} in {}.',
        _timed(delay),
        _counted(delay.wait_count, 'request')
    )
    WHEN 'hook_called' THEN format(
        'In the audit log, {} that called the webhook took {}, while others were served.',
        _counted(delay.wait_count, 'request'),
        _timed(delay)
    )
    WHEN 'hook_down' THEN format(
        'The webhook could not be called for {}, such as {}.',
        _counted(delay.wait_count, 'request'),
        delay.words
    )
    WHEN 'hook_failed' THEN format(
        'The server logged {} to the webhook that failed closed, over {:.1f} s.',
        _counted(delay.wait_count, 'call'),
        delay.seconds
    )
    WHEN 'hook_denied' THEN format(
        'The server logged that the webhook denied {}. An audit log would tell whose.',
        _counted(delay.wait_count, 'request')
    )
    WHEN 'refused' THEN format(
        'The audit log has {}, such as {}.', _counted(delay.wait_count, 'refusal'), delay.words
    )
    WHEN 'failed' THEN format(
        'The audit log has {}, such as {}. The log of the server may say why.',
        _counted(delay.wait_count, 'failure'),
        delay.words
    )
    WHEN 'flood' THEN format(
        'The client repeated its reads {} times in {}, several at once, and others were slow.',
        delay.wait_count,
        _timed(delay)
    )
    WHEN 'listing' THEN format(
        'Traces show {} by the client, overlapping for {}. An audit log would tell who waited.',
        _counted(delay.wait_count, 'slow list'),
        _timed(delay)
    )
    WHEN 'still' THEN format('For {} several clients waited while no request ', _timed(delay))
        || 'arrived or ended. etcd does not account for it: the server was paused, or short of CPU.'
    WHEN 'silent' THEN format('For {} the audit log has no request, ', _timed(delay))
        || 'not even the renewal of a lease: the server was paused or down.'
    WHEN 'ended' THEN concat('The server ended (', delay.end_cause, '): ', delay.end_detail)
    WHEN 'idle' THEN 'The audit log shows the control plane answering quickly, '
        || if(delay.has_ended, 'so the time went elsewhere.', 'and refusing nothing of it.')
    WHEN 'starting' THEN 'The server was not listening yet, so no request shows why. '
        || 'Its own log at --v=2, or the load of its host, would tell.'
    ELSE concat(
        format('Traces charge {:.1f} s to etcd, which proves too little. ', nullif(delay.txn_s, 0)),
        if(
            delay.has_ended,
            'Nothing in the logs accounts for most of that time.',
            'The logs do not show why the phase never ended.'
        ),
        ' To tell, keep ' || nullif(concat_ws(
            ' and ',
            if(list_contains(delay.logs, 'audit'), NULL, 'an audit log (--audit-log-path)'),
            if(list_contains(delay.logs, 'etcd'), NULL, 'the log of etcd'),
            if(list_contains(delay.logs, 'traces'), NULL, 'traces (--v=2)')
        ), '') || ' for all of the phase.'
    )
END;

-- For each delayed row of the table named `spans`, the one of its `signs` that decides, and whether
-- it is `shown`. A sign must explain half of the time lost, or a third if it comes from traces,
-- which miss all waits under 500 ms. What is only inferred from the audit log must explain 1 s too,
-- since a busy host gives that much of anything. The first that fits is taken, so measurements go
-- first.
CREATE MACRO _verdicts_of(spans, signs) AS TABLE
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
            gathered.* EXCLUDE (span, excess),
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
        FROM query_table(spans) AS own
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
    FROM decided;

-- For the phases in the table named `source`, the stretch of time that each took in its cluster,
-- and in some usual ones. One that never ended lasts until its cluster went on, or its logs end.
CREATE MACRO _spans_of(source) AS TABLE
    WITH asked AS MATERIALIZED (
        SELECT
            cluster_id,
            cohort,
            from_milestone,
            to_milestone,
            usual_s,
            usual_from,
            usual_to,
            (cohort, from_milestone, to_milestone)::varchar AS phase,
            TRUE AS is_delayed
        FROM query_table(source)
    ),

    asked_phases AS MATERIALIZED (
        SELECT DISTINCT * EXCLUDE (cluster_id, is_delayed) FROM asked
    ),

    other_logs AS (
        SELECT
            cluster_id,
            count(DISTINCT component) FILTER (component IN ('etcd', 'audit')) AS log_count,
            max(ended_at + shift) FILTER (component = 'audit') AS audited_to
        FROM _logs
        GROUP BY cluster_id
    ),

    -- They are twice as many as `_causes_of` needs, since some will be slow or lack the phase.
    usual AS (
        SELECT
            asked_phases.*,
            unnest(arg_min(
                _clusters.cluster_id,
                (-coalesce(other_logs.log_count, 0), NOT traces_logged, _clusters.cluster_id),
                30
            )) AS cluster_id,
            FALSE AS is_delayed
        FROM _clusters
        LEFT JOIN other_logs ON _clusters.cluster_id = other_logs.cluster_id
        INNER JOIN asked_phases ON _clusters.cohort = asked_phases.cohort
        WHERE
            _clusters.is_bootstrap AND _clusters.is_in_history
            AND _clusters.started_at BETWEEN asked_phases.usual_from AND asked_phases.usual_to
        GROUP BY
            asked_phases.cohort, from_milestone, to_milestone, usual_s, usual_from, usual_to, phase
    ),

    wanted AS MATERIALIZED (
        SELECT * FROM asked
        UNION ALL BY NAME
        SELECT * FROM usual
    ),

    reached AS MATERIALIZED (
        SELECT
            _milestones.cluster_id,
            _milestones.milestone,
            _milestones.ts
        FROM _milestones
        SEMI JOIN wanted ON _milestones.cluster_id = wanted.cluster_id
    ),

    begun AS (
        SELECT
            wanted.*,
            reached.ts AS from_ts
        FROM reached
        RIGHT JOIN wanted
            ON reached.cluster_id = wanted.cluster_id AND reached.milestone = wanted.from_milestone
    ),

    bounded AS MATERIALIZED (
        SELECT
            begun.* EXCLUDE (from_ts),
            if(begun.from_milestone = 'start', _clusters.started_at, begun.from_ts) AS from_ts,
            reached.ts AS to_ts,
            _clusters.started_at,
            _clusters.traces_logged,
            greatest(_clusters.ended_at, other_logs.audited_to) AS logged_to
        FROM reached
        RIGHT JOIN begun
            ON reached.cluster_id = begun.cluster_id AND reached.milestone = begun.to_milestone
        INNER JOIN _clusters ON begun.cluster_id = _clusters.cluster_id
        LEFT JOIN other_logs ON begun.cluster_id = other_logs.cluster_id
    ),

    chain_points AS (
        SELECT usual.* FROM _usual_milestones AS usual
        SEMI JOIN _chains
            ON usual.milestone_number = _chains.to_number AND _chains.phase_number IS NOT NULL
    ),

    -- The milestones of the chain that a cluster reached before and after the one that it lacks.
    around AS (
        SELECT
            bounded.cluster_id,
            bounded.phase,
            max(reached.ts) FILTER (chain_points.order_s < goal.order_s) AS before_ts,
            min(reached.ts) FILTER (chain_points.order_s > goal.order_s) AS after_ts
        FROM reached
        INNER JOIN bounded ON reached.cluster_id = bounded.cluster_id AND bounded.to_ts IS NULL
        INNER JOIN _usual_milestones AS goal
            ON bounded.cohort = goal.cohort AND bounded.to_milestone = goal.milestone
        INNER JOIN chain_points
            ON bounded.cohort = chain_points.cohort AND reached.milestone = chain_points.milestone
        GROUP BY bounded.cluster_id, bounded.phase
    ),

    spans AS (
        SELECT
            bounded.* EXCLUDE (from_ts, to_ts),
            bounded.to_ts IS NOT NULL AS has_ended,
            _elapsed_s(bounded.from_ts, bounded.to_ts) AS duration_s,
            coalesce(bounded.from_ts, around.before_ts, bounded.started_at) AS began_at,
            coalesce(
                bounded.to_ts, if(around.after_ts > began_at, around.after_ts, bounded.logged_to)
            ) AS ended_at
        FROM bounded
        LEFT JOIN around ON bounded.cluster_id = around.cluster_id AND bounded.phase = around.phase
    )

    SELECT * RENAME (began_at AS from_ts, ended_at AS to_ts)
    FROM spans
    WHERE if(
        is_delayed,
        NOT has_ended OR duration_s > usual_s,
        duration_s >= 0 AND duration_s < usual_s + greatest(usual_s / 2, 0.5)
    );

-- The cause for each row of the table named `source`. That has a `cluster_id`, its `cohort`, and a
-- phase as `_chains` describes one, from `from_milestone` to `usual_to`.
CREATE MACRO _causes_of(source) AS TABLE
    WITH given AS MATERIALIZED (
        SELECT * FROM _spans_of(source)
    ),

    -- An audit policy that leaves out Services will leave out other work too.
    wide_audits AS (
        SELECT DISTINCT log_id
        FROM stored_requests
        WHERE resource = 'services' AND verb IN ('create', 'patch')
    ),

    -- A log can clear a suspect only if it was being written all through the phase.
    witnesses AS (
        SELECT
            given.cluster_id,
            given.phase,
            list(DISTINCT _logs.component) AS logs
        FROM given
        INNER JOIN _logs ON given.cluster_id = _logs.cluster_id
        LEFT JOIN wide_audits ON _logs.log_id = wide_audits.log_id
        WHERE
            _logs.started_at + _logs.shift < given.from_ts + INTERVAL 1 SECOND
            AND (
                _logs.component = 'etcd'
                OR wide_audits.log_id IS NOT NULL
                AND _logs.ended_at + _logs.shift > given.to_ts - INTERVAL 1 SECOND
            )
        GROUP BY given.cluster_id, given.phase
    ),

    witnessed AS MATERIALIZED (
        SELECT
            given.*,
            ['server', if(given.traces_logged, 'traces', '')] || coalesce(witnesses.logs, [])
                AS logs,
            -- Where a phase never ended, a few slow requests are no reason: all its time is lost.
            _elapsed_s(given.from_ts, given.to_ts) - if(given.has_ended, given.usual_s, 0)
                AS lost_s,
            row_number() OVER () AS span
        FROM given
        LEFT JOIN witnesses
            ON given.cluster_id = witnesses.cluster_id AND given.phase = witnesses.phase
    ),

    sampled AS MATERIALIZED (
        SELECT * FROM witnessed
        WHERE is_delayed
        UNION ALL
        -- Fifteen usual clusters give a steady median, however large the fleet is.
        SELECT * FROM witnessed
        WHERE NOT is_delayed
        QUALIFY 15 >= row_number() OVER (
            PARTITION BY phase ORDER BY len(logs) DESC, traces_logged DESC, cluster_id ASC
        )
    ),

    in_phase AS MATERIALIZED (
        SELECT * FROM _requests_in('sampled')
    ),

    -- The request that made the Service or the API group with which the phase ended.
    endings AS MATERIALIZED (
        SELECT
            sampled.span,
            sampled.phase,
            in_phase.user_name,
            in_phase.client_name,
            in_phase.source_id,
            in_phase.line_number
        FROM in_phase
        INNER JOIN sampled ON in_phase.span = sampled.span
        WHERE
            in_phase.is_write AND in_phase.status < 300 AND in_phase.subresource IS NULL
            AND in_phase.user_name != 'system:apiserver'
            AND sampled.to_milestone = CASE
                WHEN in_phase.resource = 'services'
                    THEN format('service:{}/{}', in_phase.namespace, in_phase.name)
                WHEN in_phase.resource IN ('customresourcedefinitions', 'apiservices')
                    THEN regexp_replace(in_phase.name, '^.*?\.', 'group:')
            END
        QUALIFY row_number() OVER (PARTITION BY sampled.span ORDER BY in_phase.received_at) = 1
    ),

    usual_endings AS (
        SELECT
            phase,
            mode(user_name ORDER BY user_name) AS user_name,
            mode(client_name ORDER BY client_name) AS client_name
        FROM endings
        GROUP BY phase
    ),

    crashes AS (
        SELECT
            sampled.span,
            stored.run_id,
            stored.end_cause,
            stored.end_detail,
            stored.end_seq
        FROM stored_runs AS stored
        INNER JOIN sampled ON stored.cluster_id = sampled.cluster_id
        WHERE
            stored.end_kind = 'fatal' AND sampled.is_delayed
            AND stored.ended_at BETWEEN sampled.from_ts AND sampled.to_ts
        QUALIFY row_number() OVER (
            PARTITION BY sampled.span ORDER BY stored.ended_at DESC, stored.run_id ASC
        ) = 1
    ),

    described AS MATERIALIZED (
        SELECT
            sampled.*,
            coalesce(endings.user_name, usual_endings.user_name) AS ending_user,
            coalesce(endings.client_name, usual_endings.client_name) AS ending_client,
            crashes.end_cause,
            crashes.end_detail,
            crashes.run_id AS crashed_run_id,
            crashes.end_seq AS crash_seq,
            endings.source_id AS ending_source_id,
            endings.line_number AS ending_line_number
        FROM sampled
        LEFT JOIN endings ON sampled.span = endings.span
        LEFT JOIN usual_endings ON sampled.phase = usual_endings.phase
        LEFT JOIN crashes ON sampled.span = crashes.span
    ),

    weights AS MATERIALIZED (
        SELECT * FROM _signs_of('described', 'in_phase')
    ),

    judged AS MATERIALIZED (
        SELECT
            described.*,
            verdicts.* EXCLUDE (span),
            weights.* EXCLUDE (span, sign, example),
            weights.example['longest_s'] AS longest_s,
            weights.example['words'] AS words,
            coalesce(weights.example['run_id'], described.crashed_run_id) AS event_run_id,
            coalesce(weights.example['seq'], described.crash_seq) AS event_seq,
            weights.example['source_id'] AS source_id,
            weights.example['line_number'] AS line_number
        FROM described
        INNER JOIN _verdicts_of('described', 'weights') AS verdicts
            ON described.span = verdicts.span
        LEFT JOIN weights ON described.span = weights.span AND verdicts.sign = weights.sign
    ),

    named AS (
        SELECT
            judged.*,
            CASE
                WHEN judged.sign = 'sync' THEN 'etcd_disk'
                WHEN judged.sign IN ('etcd', 'held', 'txn') THEN 'etcd'
                WHEN judged.sign IN ('refused', 'hook_denied') THEN 'refused'
                WHEN starts_with(judged.sign, 'hook_') THEN 'webhook'
                WHEN judged.sign IN ('flood', 'listing') THEN 'client_load'
                WHEN judged.sign IN ('still', 'silent') THEN 'apiserver'
                WHEN judged.sign = 'idle' THEN 'waiting'
                WHEN judged.end_cause = 'etcd_unreachable' THEN 'etcd'
                WHEN judged.end_cause IN ('panic', 'killed', 'bad_config', 'port_in_use')
                    THEN 'apiserver'
                ELSE 'unknown'
            END AS cause
        FROM judged
    )

    SELECT
        named.cluster_id,
        named.cohort,
        named.from_milestone,
        named.to_milestone,
        named.duration_s,
        named.usual_s,
        named.cause,
        CASE WHEN named.is_shown THEN 'shown' WHEN named.cause != 'unknown' THEN 'likely' END
            AS certainty,
        if(named.sign = 'idle', named.ending_client, named.culprit) AS culprit,
        CASE
            WHEN NOT named.has_ended THEN NULL
            WHEN named.sign = 'idle' THEN round(named.lost_s - named.slow_s, 6)
            WHEN named.sign = 'still' THEN round(least(named.slow_s, named.lost_s), 6)
            WHEN named.excess_s IS NOT NULL THEN round(least(named.excess_s, named.lost_s), 6)
        END AS explained_s,
        _evidence(named) AS evidence,
        named.event_run_id,
        named.event_seq,
        coalesce(named.source_id, named.ending_source_id) AS source_id,
        coalesce(named.line_number, named.ending_line_number) AS line_number
    FROM named;

-- The rows of `_causes_of` in the table named `source`, with the `path` and line of their evidence.
-- Finding an event takes a scan of them all, which a mere count of causes is spared.
CREATE MACRO _with_paths(source) AS TABLE
    WITH own AS MATERIALIZED (
        SELECT * FROM query_table(source)
    ),

    sought AS (
        SELECT DISTINCT
            event_run_id AS run_id,
            event_seq AS seq
        FROM own
        WHERE event_seq IS NOT NULL
    )

    SELECT
        own.* REPLACE (coalesce(found.line_number, own.line_number) AS line_number),
        coalesce(found.path, stored_sources.path) AS path
    FROM own
    LEFT JOIN located('sought') AS found
        ON own.event_run_id = found.run_id AND own.event_seq = found.seq
    LEFT JOIN stored_sources ON own.source_id = stored_sources.source_id;

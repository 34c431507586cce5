-- The rows of the table named `source` that are `is_delayed`, with the cause of each. Its columns
-- are `run_id` (a cluster), `phase` (any key), `to_milestone`, `from_ts`, `to_ts`, `has_ended`,
-- `usual_s` and `is_delayed`. The other rows of a phase show what is usual in it.
-- uses: _end_causes, _logs, _members, stored_events, stored_requests, stored_runs, stored_sources,
--   _requests_in, _signs_of, _verdicts_of, _elapsed_s, _evidence
CREATE OR REPLACE MACRO _causes_of(source) AS TABLE
    WITH given AS MATERIALIZED (
        SELECT * FROM query_table(source)
        QUALIFY bool_or(is_delayed) OVER (PARTITION BY phase)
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
            given.run_id,
            given.phase,
            list(DISTINCT _logs.component) AS logs
        FROM given
        INNER JOIN _logs ON given.run_id = _logs.cluster_id
        LEFT JOIN wide_audits ON _logs.log_id = wide_audits.log_id
        WHERE
            _logs.started_at + _logs.shift < given.from_ts + INTERVAL 1 SECOND
            AND (
                _logs.component = 'etcd'
                OR wide_audits.log_id IS NOT NULL
                AND _logs.ended_at + _logs.shift > given.to_ts - INTERVAL 1 SECOND
            )
        GROUP BY given.run_id, given.phase
    ),

    -- Fifteen usual clusters give a steady median, however large the fleet is.
    sampled AS MATERIALIZED (
        SELECT
            given.*,
            ['server', if(stored_runs.traces_logged, 'traces', '')] || coalesce(witnesses.logs, [])
                AS logs,
            -- Where a phase never ended, a few slow requests are no reason: all its time is lost.
            _elapsed_s(given.from_ts, given.to_ts) - if(given.has_ended, given.usual_s, 0)
                AS lost_s,
            row_number() OVER (ORDER BY given.phase, given.run_id) AS span
        FROM given
        INNER JOIN stored_runs ON given.run_id = stored_runs.run_id
        LEFT JOIN witnesses ON given.run_id = witnesses.run_id AND given.phase = witnesses.phase
        QUALIFY given.is_delayed OR 15 >= row_number() OVER (
            PARTITION BY given.phase, given.is_delayed
            ORDER BY len(witnesses.logs) DESC, stored_runs.traces_logged DESC, given.run_id ASC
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
            _end_causes.*
        FROM sampled
        INNER JOIN _members ON sampled.run_id = _members.cluster_id
        INNER JOIN _end_causes ON _members.run_id = _end_causes.run_id
        WHERE sampled.is_delayed AND _members.ended_at BETWEEN sampled.from_ts AND sampled.to_ts
        QUALIFY row_number() OVER (
            PARTITION BY sampled.span ORDER BY _members.ended_at DESC, _members.run_id ASC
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
            crashes.seq AS crash_seq,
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
            verdicts.* EXCLUDE (span), -- noqa: RF02
            weights.* EXCLUDE (span, sign, example), -- noqa: RF02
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

    events AS (
        SELECT
            judged.span,
            stored.source_id,
            stored.line_number
        FROM stored_events AS stored
        SEMI JOIN judged AS own ON stored.run_id = own.event_run_id
        INNER JOIN judged ON stored.run_id = judged.event_run_id AND stored.seq = judged.event_seq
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
            END AS cause,
            coalesce(judged.source_id, events.source_id, judged.ending_source_id) AS file_id,
            coalesce(judged.line_number, events.line_number, judged.ending_line_number) AS line
        FROM judged
        LEFT JOIN events ON judged.span = events.span
    )

    SELECT
        named.run_id,
        named.phase,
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
        _evidence(named) AS evidence, -- noqa: RF02
        stored_sources.path,
        named.line AS line_number
    FROM named
    LEFT JOIN stored_sources ON named.file_id = stored_sources.source_id

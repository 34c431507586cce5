-- A *span* is the stretch of a cluster's time in which a cause is sought: a phase that was delayed,
-- or the same phase in a usual cluster.

-- The table named `source` has a `cluster_id`, its `cohort`, and a phase as `_chains` describes it.
-- These are its phases, in their own clusters and in some usual ones. One that never ended lasts
-- until its cluster went on, or its logs end, but for at most three times its usual time and five
-- minutes. Whatever comes later did not keep it from ending.
CREATE MACRO _bounds_of(source) AS TABLE
    WITH asked AS MATERIALIZED (
        SELECT
            cluster_id,
            cohort,
            from_milestone,
            to_milestone,
            usual_s,
            usual_from,
            usual_to,
            hash(cohort, from_milestone, to_milestone) AS phase,
            TRUE AS is_delayed
        FROM query_table(source)
    ),

    asked_phases AS MATERIALIZED (
        SELECT DISTINCT * EXCLUDE (cluster_id, is_delayed) FROM asked
    ),

    other_logs AS (
        SELECT
            cluster_id,
            count(DISTINCT component) FILTER (NOT starts_with(component, 'kube-')) AS log_count,
            max(ended_at + shift) FILTER (component = 'audit') AS audited_to
        FROM _logs
        GROUP BY cluster_id
    ),

    -- They are twice as many as `_spans_of` needs, since some will be slow or lack the phase.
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

    ends AS (
        SELECT unnest([from_milestone, to_milestone]) AS milestone FROM asked_phases
        UNION ALL
        SELECT to_milestone AS milestone FROM _chains
        WHERE phase_number IS NOT NULL
    ),

    reached AS MATERIALIZED (
        SELECT
            _milestones.cluster_id,
            _milestones.milestone,
            _milestones.ts,
            _milestones.logged_by_run_id
        FROM _milestones
        SEMI JOIN wanted ON _milestones.cluster_id = wanted.cluster_id
        SEMI JOIN ends ON _milestones.milestone = ends.milestone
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
            reached.logged_by_run_id AS ending_run_id,
            _clusters.number,
            _clusters.started_at,
            _clusters.traces_logged,
            _clusters.is_fatal,
            _clusters.run_count,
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
            coalesce(bounded.to_ts, least(
                if(around.after_ts > began_at, around.after_ts, bounded.logged_to),
                _after(began_at, 3000 * coalesce(bounded.usual_s, 0)) + INTERVAL 5 MINUTE
            )) AS ended_at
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

-- Those spans, with the `logs` that can speak for each, and with whose work ended it. An
-- *installer* is a client that makes a Service or an API group anywhere in the cluster.
CREATE MACRO _spans_of(source) AS TABLE
    WITH given AS MATERIALIZED (
        SELECT
            *,
            -- In stock DuckDB the spans are a view, which must number them alike each time.
            row_number() OVER (ORDER BY number, phase, is_delayed) AS span
        FROM _bounds_of(source)
    ),

    own_logs AS MATERIALIZED (
        SELECT _logs.* FROM _logs
        SEMI JOIN given ON _logs.cluster_id = given.cluster_id
    ),

    made AS MATERIALIZED (
        SELECT
            own_logs.cluster_id,
            stored.user_name,
            stored.client_name,
            stored.source_id,
            stored.line_number,
            stored.received_at,
            stored.resource,
            stored.status < 300 AND NOT _is_control_plane(stored.user_name, stored.client_name)
                AS is_installed,
            if(
                stored.resource = 'services',
                format('service:{}/{}', stored.namespace, stored.name),
                regexp_replace(stored.name, '^.*?\.', 'group:')
            ) AS milestone
        FROM stored_requests AS stored
        INNER JOIN own_logs ON stored.log_id = own_logs.log_id
        WHERE
            stored.resource IN ('services', 'customresourcedefinitions', 'apiservices')
            AND stored.verb IN ('create', 'update', 'patch') AND stored.subresource IS NULL
    ),

    -- An audit policy that leaves out Services will leave out other work too.
    audits AS (
        SELECT
            cluster_id,
            bool_or(resource = 'services') AS is_wide,
            list(DISTINCT user_name) FILTER (is_installed) AS users,
            list(DISTINCT client_name) FILTER (is_installed) AS clients
        FROM made
        GROUP BY cluster_id
    ),

    nodes AS (
        SELECT
            given.span,
            1 + count(*) AS node_count
        FROM _milestones
        INNER JOIN given
            ON _milestones.cluster_id = given.cluster_id AND _milestones.ts < given.to_ts
        WHERE starts_with(_milestones.milestone, 'node:')
        GROUP BY given.span
    ),

    -- A log can clear a suspect only if it was being written all through the span.
    witnesses AS (
        SELECT
            given.span,
            list(own_logs.component) FILTER (
                own_logs.started_at + own_logs.shift < given.from_ts + INTERVAL 1 SECOND
            ) AS begun,
            count(*) FILTER (
                own_logs.component = 'audit'
                AND own_logs.started_at + own_logs.shift < given.to_ts
                AND _after(own_logs.ended_at + own_logs.shift, _quiet_ms()) > given.to_ts
            ) AS audit_count
        FROM given
        INNER JOIN own_logs ON given.cluster_id = own_logs.cluster_id
        GROUP BY given.span
    ),

    of_nodes AS (
        SELECT
            cluster_id,
            list(DISTINCT component) AS components
        FROM own_logs
        WHERE component IN ('objects', 'kubelet', 'containerd', 'cri-o')
        GROUP BY cluster_id
    ),

    with_path AS (
        SELECT DISTINCT stored.cluster_id FROM stored_waits AS stored
        SEMI JOIN given ON stored.cluster_id = given.cluster_id
    ),

    endings AS MATERIALIZED (
        SELECT
            given.span,
            given.phase,
            made.*
        FROM made
        INNER JOIN given
            ON made.cluster_id = given.cluster_id AND made.milestone = given.to_milestone
        WHERE made.is_installed
        QUALIFY row_number() OVER (PARTITION BY given.span ORDER BY made.received_at) = 1
    ),

    usual_endings AS (
        SELECT
            phase,
            mode(user_name ORDER BY user_name) AS user_name,
            mode(client_name ORDER BY client_name) AS client_name
        FROM endings
        GROUP BY phase
    ),

    described AS MATERIALIZED (
        SELECT
            given.*,
            -- Where a phase never ended, a few slow requests are no reason: all its time is lost.
            _elapsed_s(given.from_ts, given.to_ts) - if(given.has_ended, given.usual_s, 0)
                AS lost_s,
            coalesce(nodes.node_count, 1) AS node_count,
            (
                audits.is_wide AND list_contains(witnesses.begun, 'audit')
                AND witnesses.audit_count >= coalesce(nodes.node_count, 1)
            ) IS TRUE AS is_audited,
            list_distinct([
                'server',
                if(given.traces_logged, 'traces', NULL),
                if(is_audited, 'audit', NULL),
                if(list_contains(witnesses.begun, 'etcd'), 'etcd', NULL),
                if(list_contains(witnesses.begun, 'kube-controller-manager'), 'manager', NULL),
                if(with_path.cluster_id IS NULL, NULL, 'path')
            ]) AS logs,
            list_has_any(logs, ['audit', 'etcd']) AS has_witness,
            of_nodes.components AS node_logs,
            -- The servers reach these by themselves, and wait for no client.
            given.to_milestone IN ('serving', 'priority_classes', 'service:default/kubernetes')
            OR starts_with(given.to_milestone, 'node:') AS needs_no_client,
            nullif(regexp_extract(given.to_milestone, '^service:(.*)/', 1), '') AS ending_namespace,
            coalesce(endings.user_name, usual_endings.user_name) AS ending_user,
            coalesce(endings.client_name, usual_endings.client_name) AS ending_client,
            list_distinct(list_append(audits.users, ending_user)) AS installing_users,
            list_distinct(list_append(audits.clients, ending_client)) AS installers,
            endings.source_id AS ending_source_id,
            endings.line_number AS ending_line_number
        FROM given
        LEFT JOIN audits ON given.cluster_id = audits.cluster_id
        LEFT JOIN nodes ON given.span = nodes.span
        LEFT JOIN of_nodes ON given.cluster_id = of_nodes.cluster_id
        LEFT JOIN with_path ON given.cluster_id = with_path.cluster_id
        LEFT JOIN witnesses ON given.span = witnesses.span
        LEFT JOIN endings ON given.span = endings.span
        LEFT JOIN usual_endings ON given.phase = usual_endings.phase
    )

    SELECT * FROM described
    WHERE is_delayed
    UNION ALL
    -- Fifteen usual clusters give a steady median, however large the fleet is.
    SELECT * FROM described
    WHERE NOT is_delayed
    QUALIFY 15 >= row_number() OVER (
        PARTITION BY phase ORDER BY len(logs) DESC, traces_logged DESC, cluster_id ASC
    );

-- The signs in steps, saved objects and the logs of nodes. `signs.sql` says what each one means.

-- The end of a sentence with an `error`. An HTTP status says most, and stands in the middle.
CREATE MACRO _with_error(words, error) AS words || coalesce(': ' || left(
    regexp_replace(error, '^.{60,}?: ([45]\d\d [A-Z])', '... \1'), 220
), '.');

-- For the rows of the table named `spans` that ended: their stretches. A step or a pod can be on
-- the path by chance, so it explains at `most_s` what it has itself grown by.
CREATE MACRO _ended_path_signs(spans) AS TABLE
    WITH ended AS MATERIALIZED (
        SELECT * FROM query_table(spans)
        WHERE has_ended AND list_contains(logs, 'path')
    ),

    waits AS MATERIALIZED (
        SELECT stored.* FROM stored_waits AS stored
        SEMI JOIN ended ON stored.cluster_id = ended.cluster_id
    ),

    of_goals AS (
        SELECT
            cluster_id,
            activity AS sign,
            _lasting(activity, subject) AS name,
            sum(_elapsed_s(from_ts, to_ts)) AS took_s
        FROM waits
        WHERE activity != 'step' AND source_id IS NOT NULL
        GROUP BY cluster_id, goal, sign, name
    ),

    totals AS MATERIALIZED (
        SELECT
            cluster_id,
            sign,
            name,
            max(took_s) AS took_s
        FROM of_goals
        GROUP BY ALL
        UNION ALL
        SELECT
            cluster_id,
            'step' AS sign,
            concat(stage, ' ', step) AS name,
            sum(_elapsed_s(from_ts, to_ts)) AS took_s
        FROM waits
        WHERE step IS NOT NULL
        GROUP BY cluster_id, name
    ),

    -- Where no log shows pulls, their time is that of a container's start.
    seen AS (
        SELECT
            ended.span,
            ended.phase,
            ended.cluster_id,
            ended.is_delayed,
            bool_or(totals.sign = 'step') AS has_steps,
            list_sort(list_distinct(list_append(
                any_value(ended.node_logs), if(bool_or(totals.sign = 'image_pull'), 'pulls', NULL)
            ))) AS shown,
            list_has_any(shown, ['containerd', 'cri-o', 'pulls']) AS has_pulls,
            list_filter(shown, LAMBDA x: x != 'pulls' OR NOT list_contains(shown, 'containerd'))
                AS pod_logs
        FROM ended
        INNER JOIN totals ON ended.cluster_id = totals.cluster_id
        GROUP BY ended.span, ended.phase, ended.cluster_id, ended.is_delayed
    ),

    stretches AS MATERIALIZED (
        SELECT * FROM _stretches_of('ended')
    ),

    signs AS MATERIALIZED (
        SELECT
            * EXCLUDE (activity, subject),
            activity AS sign,
            subject AS culprit,
            _lasting(activity, subject) AS name
        FROM stretches
        WHERE activity != 'step' AND source_id IS NOT NULL
        UNION ALL BY NAME
        SELECT
            span,
            from_ts,
            to_ts,
            source_id,
            line_number,
            'step' AS sign,
            step AS culprit,
            concat(stage, ' ', step) AS name
        FROM stretches
        WHERE step IS NOT NULL
    ),

    suspects AS (
        SELECT DISTINCT
            seen.*,
            signs.sign,
            signs.name
        FROM signs
        INNER JOIN seen ON signs.span = seen.span AND seen.is_delayed
    ),

    usual AS (
        SELECT
            suspects.span,
            suspects.sign,
            suspects.name,
            median(coalesce(totals.took_s, 0)) AS took_s
        FROM suspects
        INNER JOIN seen AS other
            ON
                suspects.phase = other.phase AND NOT other.is_delayed
                AND if(suspects.sign = 'step', other.has_steps, suspects.pod_logs = other.pod_logs)
        LEFT JOIN totals
            ON
                other.cluster_id = totals.cluster_id AND suspects.sign = totals.sign
                AND suspects.name IS NOT DISTINCT FROM totals.name
        GROUP BY ALL
    )

    SELECT
        signs.span,
        signs.sign,
        signs.culprit,
        signs.from_ts,
        signs.to_ts,
        signs.source_id,
        signs.line_number,
        -- With no usual cluster to show it, it may have taken all of the phase.
        greatest(totals.took_s - coalesce(usual.took_s, ended.usual_s), 0) AS most_s,
        if(ended.is_delayed, _with_error(concat(
            format('took {:.1f} s', totals.took_s),
            format(', and usually takes {:.1f} s', usual.took_s),
            if(
                signs.sign = 'container_start' AND NOT seen.has_pulls,
                '. That can be a pull, which Events or the log of containerd would show', ''
            )
        ), signs.error), NULL) AS words
    FROM signs
    INNER JOIN ended ON signs.span = ended.span
    INNER JOIN seen ON signs.span = seen.span
    INNER JOIN totals
        ON
            ended.cluster_id = totals.cluster_id AND signs.sign = totals.sign
            AND signs.name IS NOT DISTINCT FROM totals.name
    LEFT JOIN usual
        ON
            signs.span = usual.span AND signs.sign = usual.sign
            AND signs.name IS NOT DISTINCT FROM usual.name;

-- For the rows that never ended: the step that failed, and the pod that stayed stuck. That is the
-- milestone's own, or one that is named like it, or the one that the step waited for. With no such
-- step it is any. A pod that is stuck in usual clusters too is none.
CREATE MACRO _final_path_signs(spans) AS TABLE
    WITH finals AS MATERIALIZED (
        SELECT
            stored.*,
            own.span,
            own.phase,
            own.has_ended,
            own.is_fatal,
            own.to_milestone,
            own.from_ts AS span_from,
            own.to_ts AS span_to,
            _after(own.from_ts, 3000 * coalesce(own.usual_s, 0)) + INTERVAL 5 MINUTE AS latest_at,
            stored.goal = '' AND stored.to_ts >= own.from_ts - INTERVAL 2 SECOND
            AND stored.from_ts < latest_at AS is_of_step
        FROM stored_waits AS stored
        INNER JOIN query_table(spans) AS own ON stored.cluster_id = own.cluster_id
        WHERE stored.is_final
    ),

    usual_counts AS (
        SELECT
            phase,
            count(*) AS cluster_count
        FROM query_table(spans)
        WHERE NOT is_delayed AND list_contains(logs, 'path')
        GROUP BY phase
    ),

    always_stuck AS (
        SELECT
            finals.phase,
            _lasting(finals.activity, finals.subject) AS name
        FROM finals
        INNER JOIN usual_counts ON finals.phase = usual_counts.phase
        WHERE finals.has_ended
        GROUP BY finals.phase, name
        HAVING count(DISTINCT finals.cluster_id) > min(usual_counts.cluster_count) / 4
    ),

    suspects AS (
        SELECT
            finals.*,
            regexp_extract(finals.goal, '/(\w{5,})', 1) AS word,
            word != '' AND starts_with(finals.to_milestone, 'group:')
            AND contains(finals.to_milestone, word) AS is_named_alike,
            finals.goal != '' AND NOT bool_or(finals.is_of_step) OVER (PARTITION BY span)
            AND finals.from_ts < greatest(finals.span_to, finals.span_from + INTERVAL 1 MINUTE)
                AS is_any,
            CASE
                WHEN finals.goal = _goal(finals.to_milestone) THEN 1
                WHEN is_named_alike THEN 2
                WHEN finals.is_of_step THEN 3
                WHEN is_any THEN 4
            END AS nearness
        FROM finals
        WHERE NOT finals.has_ended AND NOT finals.is_fatal
    ),

    stuck AS (
        SELECT suspects.* FROM suspects
        ANTI JOIN always_stuck
            ON
                suspects.phase = always_stuck.phase AND suspects.nearness > 1
                AND _lasting(suspects.activity, suspects.subject) = always_stuck.name
        WHERE suspects.nearness IS NOT NULL AND suspects.activity != 'step'
        QUALIFY row_number() OVER (
            PARTITION BY suspects.span
            ORDER BY
                suspects.nearness, suspects.goal != 'node_ready', suspects.from_ts, suspects.goal
        ) = 1
    ),

    signs AS (
        SELECT
            *,
            activity AS sign,
            subject AS culprit,
            _with_error(if(activity = 'image_pull', 'never succeeded', 'never ended'), error)
                AS words
        FROM stuck
        UNION ALL BY NAME
        SELECT
            *,
            'step' AS sign,
            step AS culprit,
            _with_error('failed', if(activity = 'step', error, NULL)) AS words
        FROM suspects
        WHERE is_of_step
    )

    SELECT
        span,
        sign,
        culprit,
        span_from AS from_ts,
        span_to AS to_ts,
        words,
        source_id,
        line_number,
        is_final
    FROM signs;

-- All those signs, for the table named `spans`.
CREATE MACRO _path_signs(spans) AS TABLE
    SELECT * FROM _ended_path_signs(spans)
    UNION ALL BY NAME
    SELECT * FROM _final_path_signs(spans);

-- Why a phase was slow, or never ended: the signs of `signs.sql` are laid over it, and weighed.
--
-- A wrong cause sends someone to the wrong team, so the rules prefer `unknown` to a guess:
-- * A cause must have held up the work that ends the phase. That is the work of the controllers,
--   and of the installers, which are the clients that make Services and API groups.
-- * A sign counts only as far as it exceeds the median of 15 usual clusters in that phase.
-- * Of two faults the larger is named, if they explain three quarters together. The evidence
--   mentions a second cause that explains a quarter, and 1 s.
-- * `waiting` needs an audit log with no silence from each server. One of them must have a Service
--   being made, which shows that the policy keeps ordinary work.
-- * In a phase that never ended, the cause is sought for three times the usual time and five
--   minutes more, or until the cluster went on.
--
-- Sums over a span are joined, and are no windows. With 50,000 delays, that takes a third off.

-- The signs in each row of the table named `spans`, with where each `begins` and `ends` in it.
CREATE MACRO _signs_of(spans) AS TABLE
    WITH studied AS MATERIALIZED (
        SELECT * FROM query_table(spans)
    ),

    all_signs AS (
        SELECT * FROM _server_signs('studied')
        UNION ALL BY NAME
        SELECT * FROM _neighbour_signs('studied')
        UNION ALL BY NAME
        SELECT * FROM _audit_signs('studied')
        UNION ALL BY NAME
        SELECT * FROM _path_signs('studied')
        UNION ALL BY NAME
        -- Unless every server's audit log shows when the work was done, it may have been any time.
        SELECT
            span,
            CASE
                WHEN needs_no_client OR NOT is_audited THEN 'work'
                WHEN has_ended OR ending_user IS NOT NULL THEN 'idle'
            END AS sign,
            if(sign = 'idle', ending_client, NULL) AS culprit,
            from_ts,
            to_ts,
            ending_source_id AS source_id,
            ending_line_number AS line_number,
            NULL::double AS most_s
        FROM studied
    ),

    inside AS MATERIALIZED (
        SELECT
            found.*,
            if(own.is_delayed, own.lost_s, NULL) AS lost_s,
            found.is_final IS TRUE AND NOT own.has_ended AS covers_all,
            if(covers_all, own.from_ts, greatest(found.from_ts, own.from_ts)) AS begins,
            if(covers_all, own.to_ts, least(found.to_ts, own.to_ts)) AS ends
        FROM all_signs AS found
        INNER JOIN studied AS own ON found.span = own.span
        WHERE found.sign IS NOT NULL AND found.from_ts <= own.to_ts AND found.to_ts >= own.from_ts
    ),

    -- Under a quarter of the lost time, nothing is mentioned. To leave such spans out saves a third
    -- of the weighing. `_overlay` can join a sign to another that begins 0.1 s later.
    hopeless AS (
        SELECT span FROM inside
        GROUP BY span, lost_s
        HAVING sum(if(sign = 'work', 0, _elapsed_s(begins, ends) + 0.1)) < lost_s / 4
    )

    SELECT inside.* EXCLUDE (lost_s) FROM inside
    ANTI JOIN hopeless ON inside.span = hopeless.span;

-- What a `sign` counts as, given the `exceptions` of its span.
CREATE MACRO _believed(sign, exceptions) AS CASE
    WHEN sign = 'slow' AND exceptions.was_paused THEN 'paused'
    WHEN sign = 'txn' AND exceptions.doubts_txn THEN 'doubted'
    WHEN sign = 'hook_traced' AND exceptions.doubts_hook THEN 'doubted'
    ELSE sign
END;

-- Lays the table named `signs` over the one named `spans`. For each span, sign and culprit, that
-- gives the seconds that it has `covered_s` and `won_s`, and how many of the latter are `shown_s`.
CREATE MACRO _overlay(spans, signs) AS TABLE
    WITH clipped AS MATERIALIZED (
        SELECT * FROM query_table(signs)
    ),

    -- Those that begin together are one. With a million slow requests, that saves 40% of the time.
    bunched AS (
        SELECT
            span,
            sign,
            culprit,
            min(begins) AS first_at,
            max(ends) AS last_at
        FROM clipped
        GROUP BY span, sign, culprit, time_bucket(INTERVAL 100 MILLISECOND, begins)
    ),

    -- Signs of one kind that overlap count once. They pause where as many have ended as have begun.
    ordered AS (
        SELECT
            span,
            sign,
            culprit,
            list_sort(list(first_at)) AS firsts,
            list_sort(list(last_at)) AS lasts
        FROM bunched
        GROUP BY span, sign, culprit
    ),

    paused AS (
        SELECT
            *,
            list_filter(range(1, len(firsts)), LAMBDA n: lasts[n] < firsts[n + 1]) AS pauses
        FROM ordered
    ),

    stretches AS MATERIALIZED (
        SELECT
            span,
            sign,
            culprit,
            unnest(firsts[:1] || list_select(firsts[2:], pauses)) AS begins,
            unnest(list_select(lasts, pauses) || lasts[-1:]) AS ends
        FROM paused
    ),

    -- The exceptions. A paused server charges its pause to whatever it was calling. It stands still
    -- several times while etcd is quick, or its traces have time in steps that wait for nothing.
    -- And where another log could have shown etcd to be slow, traces alone are not believed.
    sums AS (
        SELECT
            span,
            sum(_elapsed_s(begins, ends)) FILTER (sign = 'still') AS still_s,
            count(*) FILTER (sign = 'still') AS still_count,
            sum(_elapsed_s(begins, ends)) FILTER (sign = 'slow') AS slow_s,
            sum(_elapsed_s(begins, ends)) FILTER (sign = 'held') AS held_s,
            sum(_elapsed_s(begins, ends)) FILTER (sign IN ('etcd', 'sync')) AS etcd_s,
            sum(_elapsed_s(begins, ends)) FILTER (sign = 'txn') AS txn_s,
            sum(_elapsed_s(begins, ends)) FILTER (sign = 'hook_traced') AS hook_s,
            sum(_elapsed_s(begins, ends)) FILTER (sign = 'computing') AS computing_s,
            bool_or(sign = 'staggered') AS is_staggered
        FROM stretches
        GROUP BY span
    ),

    exceptions AS MATERIALIZED (
        SELECT
            sums.span,
            sums.still_count >= 3
            AND sums.still_s >= greatest(sums.slow_s / 3, 2 * sums.held_s, 4 * sums.etcd_s)
            AND (list_contains(own.logs, 'etcd') OR sums.computing_s > 0) AS was_paused,
            sums.hook_s <= 2 * sums.computing_s AS doubts_hook,
            sums.txn_s <= 4 * sums.computing_s
            OR own.has_witness AND NOT sums.is_staggered
            AND coalesce(sums.etcd_s, 0) < sums.txn_s / 3 AS doubts_txn
        FROM sums
        INNER JOIN query_table(spans) AS own ON sums.span = own.span
    ),

    -- They are numbered in the order in which they claim a moment.
    believed AS MATERIALIZED (
        SELECT
            stretches.* REPLACE (_believed(stretches.sign, exceptions) AS sign),
            _signs.cause,
            _signs.needs,
            _signs.shown_with,
            row_number() OVER (ORDER BY _signs.rank, stretches.culprit) AS stretch
        FROM stretches
        INNER JOIN exceptions ON stretches.span = exceptions.span
        LEFT JOIN _signs ON _believed(stretches.sign, exceptions) = _signs.sign
        WHERE stretches.sign NOT IN ('still', 'computing', 'staggered')
    ),

    -- A piece lasts from one edge of any stretch to the next.
    edges AS (
        SELECT DISTINCT
            span,
            unnest([begins, ends]) AS ts
        FROM believed
    ),

    -- A span's last edge begins none that is ever covered, so its `seconds` do not matter.
    pieces AS MATERIALIZED (
        SELECT
            span,
            ts,
            row_number() OVER in_order AS piece,
            _elapsed_s(ts, lead(ts) OVER in_order) AS seconds
        FROM edges
        WINDOW in_order AS (ORDER BY span, ts)
    ),

    covers AS MATERIALIZED (
        SELECT
            believed.stretch,
            believed.sign,
            believed.cause IS NOT NULL AS has_cause,
            coalesce(believed.needs, believed.sign) AS needs,
            unnest(range(opening.piece, closing.piece)) AS piece
        FROM believed
        INNER JOIN pieces AS opening
            ON believed.span = opening.span AND believed.begins = opening.ts
        INNER JOIN pieces AS closing ON believed.span = closing.span AND believed.ends = closing.ts
        WHERE believed.sign != 'complaint'
    ),

    winners AS (
        SELECT
            covers.piece,
            min(covers.stretch) AS stretch
        FROM covers
        SEMI JOIN covers AS needed ON covers.piece = needed.piece AND covers.needs = needed.sign
        WHERE covers.has_cause
        GROUP BY covers.piece
    ),

    proofs AS (
        SELECT DISTINCT
            covers.piece,
            covers.sign
        FROM covers
        SEMI JOIN _signs ON covers.sign = _signs.shown_with
    ),

    won AS (
        SELECT
            winners.stretch,
            sum(pieces.seconds) AS won_s,
            sum(if(proofs.piece IS NULL, 0, pieces.seconds)) AS shown_s
        FROM winners
        INNER JOIN pieces ON winners.piece = pieces.piece
        INNER JOIN believed ON winners.stretch = believed.stretch
        LEFT JOIN proofs ON winners.piece = proofs.piece AND believed.shown_with = proofs.sign
        GROUP BY winners.stretch
    ),

    totals AS (
        SELECT
            believed.span,
            believed.sign,
            believed.culprit,
            round(sum(_elapsed_s(believed.begins, believed.ends)), 6) AS covered_s,
            round(coalesce(sum(won.won_s), 0), 6) AS won_s,
            round(coalesce(sum(won.shown_s), 0), 6) AS shown_s
        FROM believed
        LEFT JOIN won ON believed.stretch = won.stretch
        GROUP BY believed.span, believed.sign, believed.culprit
    ),

    examples AS (
        SELECT
            clipped.span,
            _believed(clipped.sign, exceptions) AS believed_sign,
            clipped.culprit,
            count(*) AS line_count,
            max({
                'longest_s': _elapsed_s(from_ts, to_ts), 'words': words, 'source_id': source_id,
                'line_number': line_number, 'run_id': run_id, 'seq': seq, 'most_s': most_s
            }) AS example
        FROM clipped
        INNER JOIN exceptions ON clipped.span = exceptions.span
        GROUP BY clipped.span, believed_sign, clipped.culprit
    )

    SELECT
        totals.*,
        examples.line_count,
        examples.example
    FROM totals
    LEFT JOIN examples
        ON
            totals.span = examples.span AND totals.sign = examples.believed_sign
            AND totals.culprit IS NOT DISTINCT FROM examples.culprit;

-- Each sign and culprit of the delayed rows in the table named `spans`, with how much of the lost
-- time it has `explained_s`. That is what it has won beyond the median of the usual rows.
CREATE MACRO _weights_of(spans, signs) AS TABLE
    WITH studied AS NOT MATERIALIZED (
        SELECT * FROM query_table(spans)
    ),

    totals AS MATERIALIZED (
        SELECT * FROM _overlay(spans, signs)
    ),

    found AS MATERIALIZED (
        SELECT
            totals.*,
            _signs.* EXCLUDE (sign),
            studied.phase,
            studied.lost_s,
            studied.has_ended,
            studied.needs_no_client
        FROM totals
        INNER JOIN studied ON totals.span = studied.span AND studied.is_delayed
        INNER JOIN _signs ON totals.sign = _signs.sign
    ),

    usual AS (
        SELECT
            kinds.phase,
            kinds.sign,
            kinds.culprit,
            median(coalesce(totals.covered_s, 0)) AS covered_s,
            median(coalesce(totals.won_s, 0)) AS won_s
        FROM (SELECT DISTINCT phase, sign, culprit, log FROM found) AS kinds -- noqa: LT09, ST05
        INNER JOIN studied
            ON
                kinds.phase = studied.phase
                AND NOT studied.is_delayed
                AND list_contains(studied.logs, kinds.log)
        LEFT JOIN totals
            ON
                studied.span = totals.span
                AND kinds.sign = totals.sign
                AND kinds.culprit IS NOT DISTINCT FROM totals.culprit
        WHERE kinds.sign != 'idle'
        GROUP BY kinds.phase, kinds.sign, kinds.culprit
    ),

    beyond AS MATERIALIZED (
        SELECT
            found.*,
            greatest(found.covered_s - coalesce(usual.covered_s, 0), 0) AS more_covered_s,
            greatest(found.won_s - coalesce(usual.won_s, 0), 0) AS more_won_s
        FROM found
        LEFT JOIN usual
            ON
                found.phase = usual.phase
                AND found.sign = usual.sign
                AND found.culprit IS NOT DISTINCT FROM usual.culprit
                AND (found.has_ended OR found.log != 'path')
    ),

    -- A sign explains no more than the work under it has grown.
    capped AS MATERIALIZED (
        SELECT
            own.*,
            least(
                if(own.sign = 'step', own.more_covered_s, own.more_won_s),
                needed.more_covered_s,
                own.example['most_s']
            ) AS own_s
        FROM beyond AS own
        LEFT JOIN beyond AS needed ON own.span = needed.span AND own.needs = needed.sign
    ),

    rests AS (
        SELECT
            span,
            lost_s - sum(own_s) AS after_all_s,
            lost_s - sum(if(sign IN ('step', 'work', 'idle'), 0, own_s)) AS after_causes_s
        FROM capped
        GROUP BY span, lost_s
    )

    -- A step gets what nothing in it explains, unless the servers were only starting, and `idle`
    -- gets what is left over.
    SELECT
        capped.*,
        least(capped.own_s, CASE capped.sign
            WHEN 'idle' THEN capped.own_s + rests.after_all_s
            WHEN 'step' THEN if(needs_no_client AND has_ended, 0, rests.after_causes_s)
        END) AS explained_s
    FROM capped
    INNER JOIN rests ON capped.span = rests.span;

-- What to keep, so that the logs can tell the cause of this `span`.
CREATE MACRO _advice(span) AS CASE
    WHEN span.to_milestone = 'serving'
        THEN
            'The server was not listening yet, so no request shows why. '
            || 'Its own log at --v=2, or the load of its host, would tell.'
    ELSE 'To tell, keep ' || nullif(concat_ws(
        ' and ',
        if(span.is_audited, NULL, 'an audit log (--audit-log-path)'),
        if(list_contains(span.logs, 'etcd'), NULL, 'the log of etcd'),
        if(list_contains(span.logs, 'traces'), NULL, 'traces (--v=2)')
    ), '') || if(span.node_count > 1, ' from every node,', '') || ' for all of the phase.'
END;

-- Likewise, for the time outside the control plane.
CREATE MACRO _advice_on_path(span) AS CASE
    WHEN span.needs_no_client OR span.node_logs IS NOT NULL THEN NULL
    WHEN list_contains(span.logs, 'path') THEN 'Saved pods, or a node''s logs, would name a pod.'
    ELSE 'The CI''s console, saved pods, or a node''s logs would name a step or a pod.'
END;

-- The cause for each delayed row of the table named `spans`, given the one with their `signs`.
CREATE MACRO _causes_of(spans, signs) AS TABLE
    WITH described AS MATERIALIZED (
        SELECT * FROM query_table(spans)
    ),

    weights AS MATERIALIZED (
        SELECT * FROM _weights_of('described', signs)
    ),

    -- The signs of one cause add up, and a slow disk is a slow etcd too. Steps do not, or the noise
    -- of a hundred would pass for a cause.
    counted AS MATERIALIZED (
        SELECT
            *,
            CASE cause
                WHEN 'unknown' THEN sign
                WHEN 'etcd_disk' THEN 'etcd'
                WHEN 'step' THEN 'step ' || culprit
                ELSE cause
            END AS family
        FROM weights
        WHERE share IS NOT NULL AND (explained_s > 0 OR least_s = 0 AND lost_s <= 0)
    ),

    of_causes AS (
        SELECT
            span,
            family,
            sum(explained_s) AS cause_s
        FROM counted
        GROUP BY span, family
    ),

    of_signs AS (
        SELECT
            span,
            sign,
            sum(explained_s) AS sign_s
        FROM counted
        GROUP BY span, sign
    ),

    -- A cause speaks through the first of its signs that has a third of its time.
    suspects AS MATERIALIZED (
        SELECT
            counted.*,
            of_causes.cause_s,
            _evidence(counted) AS evidence,
            cause_s >= greatest(share * lost_s, least_s) AS is_enough
        FROM counted
        INNER JOIN of_causes ON counted.span = of_causes.span AND counted.family = of_causes.family
        INNER JOIN of_signs ON counted.span = of_signs.span AND counted.sign = of_signs.sign
        QUALIFY row_number() OVER (
            PARTITION BY counted.span, counted.family
            ORDER BY sign_s < cause_s / 3, NOT is_enough, rank, -explained_s, culprit
        ) = 1
    ),

    -- Of two faults, each may fall short. Then together they must explain three quarters.
    pairs AS (
        SELECT
            span,
            max(cause_s) AS larger_s
        FROM suspects
        WHERE cause != 'unknown' AND cause_s >= lost_s / 4
        GROUP BY span, lost_s
        HAVING count(*) > 1 AND list_sum(max(cause_s, 2)) >= 3 / 4 * lost_s
    ),

    named AS MATERIALIZED (
        SELECT
            suspects.*,
            is_enough OR (cause_s = larger_s AND cause_s >= greatest(lost_s / 3, 1)) IS TRUE
                AS is_cause
        FROM suspects
        LEFT JOIN pairs ON suspects.span = pairs.span
        WHERE cause != 'unknown'
    ),

    -- Without a cause, the evidence is still what took the time.
    sufficient AS (
        SELECT * FROM named
        WHERE is_cause
        UNION ALL BY NAME
        SELECT * FROM suspects
        WHERE cause = 'unknown' AND is_enough
    ),

    verdicts AS MATERIALIZED (
        SELECT * FROM sufficient
        QUALIFY row_number() OVER (
            PARTITION BY span ORDER BY cause = 'unknown', cause_s DESC, rank ASC
        ) = 1
    ),

    seconds AS (
        SELECT
            named.span,
            arg_max(
                format(
                    '{} explains {:.1f} s. {}',
                    concat_ws(' ', named.cause, named.culprit), named.cause_s, named.evidence
                ),
                (named.cause_s, named.rank)
            ) AS evidence
        FROM named
        ANTI JOIN verdicts ON named.span = verdicts.span AND named.family = verdicts.family
        WHERE named.cause_s >= greatest(named.lost_s / 4, 1)
        GROUP BY named.span
    ),

    slow_steps AS (
        SELECT
            span,
            arg_max(culprit, (own_s, culprit)) AS step
        FROM weights
        WHERE sign = 'step' AND (own_s >= lost_s / 3 OR NOT has_ended)
        GROUP BY span
    ),

    complaints_heard AS (
        SELECT
            *,
            _evidence(weights) AS evidence
        FROM weights
        WHERE sign = 'complaint' AND more_covered_s >= greatest(lost_s / 3, 1)
        QUALIFY row_number() OVER (PARTITION BY span ORDER BY more_covered_s DESC, culprit ASC) = 1
    )

    SELECT
        described.cluster_id,
        described.cohort,
        described.from_milestone,
        described.to_milestone,
        described.duration_s,
        described.usual_s,
        coalesce(verdicts.cause, 'unknown') AS cause,
        CASE
            WHEN verdicts.is_enough AND verdicts.shown_s > described.lost_s / 3 THEN 'shown'
            WHEN verdicts.is_cause THEN 'likely'
        END AS certainty,
        verdicts.culprit,
        slow_steps.step,
        if(
            verdicts.is_cause AND described.has_ended,
            round(least(verdicts.cause_s, described.lost_s), 6),
            NULL
        ) AS explained_s,
        concat_ws(
            ' ',
            CASE
                WHEN verdicts.span IS NOT NULL THEN verdicts.evidence
                WHEN heard.span IS NOT NULL OR described.to_milestone = 'serving' THEN NULL
                WHEN described.has_ended THEN 'Nothing in the logs accounts for most of that time.'
                ELSE 'The logs do not show why the phase never ended.'
            END,
            if(verdicts.sign IN ('etcd_error', 'etcd_down'), NULL, heard.evidence),
            if(verdicts.is_cause, 'Besides, ', 'At most, ') || seconds.evidence,
            CASE
                WHEN verdicts.is_cause OR verdicts.sign = 'ended' THEN NULL
                WHEN heard.span IS NULL OR described.to_milestone != 'serving'
                    THEN concat_ws(' ', _advice(described), _advice_on_path(described))
            END
        ) AS evidence,
        coalesce(verdicts.example, heard.example)['run_id'] AS event_run_id,
        coalesce(verdicts.example, heard.example)['seq'] AS event_seq,
        verdicts.example['source_id'] AS source_id,
        verdicts.example['line_number'] AS line_number
    FROM described
    LEFT JOIN verdicts ON described.span = verdicts.span
    LEFT JOIN seconds ON described.span = seconds.span
    LEFT JOIN slow_steps ON described.span = slow_steps.span
    LEFT JOIN complaints_heard AS heard ON described.span = heard.span
    WHERE described.is_delayed;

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

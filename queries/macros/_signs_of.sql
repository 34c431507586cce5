-- For each delayed row of the table named `spans`, each sign that it has, with the culprit that has
-- most of it. `seconds` counts overlapping waits once, and `excess_s` is what of that exceeds the
-- median of the usual rows of its `phase` that have the same log.
-- uses: _clients_in, _logged_in, _stalled_in, _elapsed_s, _slow_ms
CREATE OR REPLACE MACRO _signs_of(spans, audited) AS TABLE
    WITH studied AS NOT MATERIALIZED (
        SELECT * FROM query_table(spans)
    ),

    waits AS (
        SELECT *, 'audit' AS log FROM _stalled_in(audited) -- noqa: LT09
        UNION ALL BY NAME
        SELECT *, 'audit' AS log FROM _clients_in(spans, audited) -- noqa: LT09
        UNION ALL BY NAME
        SELECT
            *,
            CASE
                WHEN sign IN ('sync', 'apply', 'etcd') THEN 'etcd'
                WHEN sign IN ('hook_failed', 'hook_denied') THEN 'server'
                ELSE 'traces'
            END AS log
        FROM _logged_in(spans)
    ),

    clipped AS (
        SELECT
            waits.*,
            greatest(waits.from_ts, studied.from_ts) AS begins,
            least(waits.to_ts, studied.to_ts) AS ends
        FROM waits
        INNER JOIN studied ON waits.span = studied.span
        WHERE waits.from_ts <= studied.to_ts AND waits.to_ts >= studied.from_ts
    ),

    merged AS (
        SELECT
            *,
            max(ends) OVER earlier AS covered_to,
            greatest(_elapsed_s(greatest(begins, covered_to), ends), 0) AS new_s,
            -- It began well inside an earlier wait, so the server was running then.
            _elapsed_s(min(begins) OVER together, begins) * 1000 > _slow_ms()
            AND _elapsed_s(begins, covered_to) * 1000 > _slow_ms() AS is_late
        FROM clipped
        WINDOW
            earlier AS (
                PARTITION BY span, sign, culprit ORDER BY begins, ends
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ),
            together AS (
                PARTITION BY span, sign, culprit ORDER BY ends
                RANGE BETWEEN INTERVAL 100 MILLISECOND PRECEDING
                AND INTERVAL 100 MILLISECOND FOLLOWING
            )
    ),

    totals AS MATERIALIZED (
        SELECT
            span,
            sign,
            culprit,
            log,
            round(sum(new_s), 6) AS seconds,
            count(*) AS wait_count,
            count(*) FILTER (new_s > _elapsed_s(begins, ends) / 2) AS stretch_count,
            count(DISTINCT client) AS client_count,
            bool_or(is_read) IS TRUE AS has_read,
            bool_or(is_late) IS TRUE AS is_staggered,
            bool_or(is_certain) IS TRUE AS is_certain,
            max({
                'longest_s': _elapsed_s(from_ts, to_ts), 'words': words, 'source_id': source_id,
                'line_number': line_number, 'run_id': run_id, 'seq': seq
            }) AS example
        FROM merged
        GROUP BY span, sign, culprit, log
    ),

    found AS MATERIALIZED (
        SELECT
            totals.*,
            studied.phase
        FROM totals
        INNER JOIN studied ON totals.span = studied.span AND studied.is_delayed
    ),

    usual AS (
        SELECT
            kinds.phase,
            kinds.sign,
            kinds.culprit,
            median(coalesce(totals.seconds, 0)) AS seconds,
            median(coalesce(totals.wait_count, 0)) AS wait_count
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
        GROUP BY kinds.phase, kinds.sign, kinds.culprit
    )

    SELECT
        found.* EXCLUDE (phase, log), -- noqa: RF02
        greatest(found.seconds - coalesce(usual.seconds, 0), 0) AS excess_s,
        coalesce(usual.wait_count, 0) < 1 AS is_unusual
    FROM found
    LEFT JOIN usual
        ON
            found.phase = usual.phase
            AND found.sign = usual.sign
            AND found.culprit IS NOT DISTINCT FROM usual.culprit
    QUALIFY row_number() OVER (
        PARTITION BY found.span, found.sign
        ORDER BY
            found.sign = 'refused' AND NOT is_unusual, excess_s DESC, found.culprit ASC
    ) = 1

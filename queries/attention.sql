-- question: Which runs should be opened first, and why?
-- row: one reason to open one run; recent runs first, then the gravest reason
-- param top INTEGER = 100: how many rows to list
-- limit: top
-- column run_id: the run
-- column run_name: its name
-- column period: `recent`, `baseline` or NULL
-- column reason: `fatal`, `missed`, `failed_closed`, `slow_phase`, `long_request` or `silent`
-- column detail: what happened, in words
-- column ts: the time of the evidence
-- column path: its file
-- column line_number: its line
-- caveat: A `silent` run's log stops before a usual milestone: it hung, or was collected early.
-- uses: chain, gaps, located, phases, runs, stored_failures, traces, webhook_failures, _shortened
WITH fatal AS (
    SELECT
        run_id,
        coalesce(arg_min(template, seq), 'an empty fatal record') AS detail,
        min(seq) AS seq
    FROM stored_failures
    WHERE severity = 'fatal' OR list_contains(getvariable('fatal_kinds'), kind)
    GROUP BY run_id
),

lacks AS (
    SELECT
        run_id,
        bool_or(is_missed) AS is_missed,
        count(*) FILTER (is_missed) AS missed_count,
        min({ 'is_unobserved': NOT is_missed, 'p50_s': p50_s, 'milestone': milestone }) AS earliest
    FROM gaps
    GROUP BY run_id
),

passages AS MATERIALIZED (
    SELECT
        run_id,
        phase_number,
        duration_s,
        seq
    FROM phases
),

usual AS (
    SELECT
        phase_number,
        median(duration_s) AS p50_s,
        1.4826 * mad(duration_s) AS spread_s
    FROM passages
    GROUP BY phase_number
    HAVING count(*) >= 4
),

reasons AS (
    SELECT
        run_id,
        1 AS gravity,
        'fatal' AS reason,
        'ended with: ' || _shortened(detail) AS detail,
        0 AS weight,
        seq
    FROM fatal
    UNION ALL
    SELECT
        lacks.run_id,
        if(lacks.is_missed, 2, 6) AS gravity,
        if(lacks.is_missed, 'missed', 'silent') AS reason,
        if(lacks.is_missed, 'never reached ', 'the log stops before ')
        || lacks.earliest['milestone'] || format(' (usually at {:.1f} s)', lacks.earliest['p50_s'])
        || if(lacks.missed_count > 1, format(', nor {} more', lacks.missed_count - 1), '')
            AS detail,
        -lacks.earliest['p50_s'] AS weight,
        runs.event_count AS seq
    FROM lacks
    INNER JOIN runs ON lacks.run_id = runs.run_id
    WHERE runs.end_kind != 'fatal'
    UNION ALL
    SELECT
        run_id,
        3 AS gravity,
        'failed_closed' AS reason,
        format(
            'requests refused because a webhook failed: {}, first by {}',
            count(*), arg_min(webhook, seq)
        ) AS detail,
        count(*) AS weight,
        min(seq) AS seq
    FROM webhook_failures
    WHERE outcome = 'failed_closed'
    GROUP BY run_id
    UNION ALL
    SELECT
        passages.run_id,
        4 AS gravity,
        'slow_phase' AS reason,
        format(
            '{} -> {} took {:.1f} s; the median is {:.1f} s',
            chain.from_milestone, chain.to_milestone, passages.duration_s, usual.p50_s
        ) AS detail,
        passages.duration_s / greatest(usual.p50_s, 0.001) AS weight,
        passages.seq
    FROM passages
    INNER JOIN usual ON passages.phase_number = usual.phase_number
    INNER JOIN chain ON passages.phase_number = chain.phase_number
    WHERE passages.duration_s > usual.p50_s + greatest(0.5, 0.5 * usual.p50_s, 4 * usual.spread_s)
    UNION ALL
    SELECT
        run_id,
        5 AS gravity,
        'long_request' AS reason,
        format('a request took {:.1f} s', max(duration_ms) / 1000) AS detail,
        max(duration_ms) AS weight,
        arg_max(seq, (duration_ms, seq)) AS seq
    FROM traces
    WHERE is_request AND duration_ms >= 10000
    GROUP BY run_id
),

listed AS MATERIALIZED ( -- noqa: ST03
    SELECT
        reasons.*,
        runs.run_name,
        runs.period,
        coalesce(runs.period != 'recent', TRUE) AS is_old
    FROM reasons
    INNER JOIN runs ON reasons.run_id = runs.run_id
    ORDER BY is_old ASC, reasons.gravity ASC, reasons.weight DESC, runs.run_id ASC, reasons.seq ASC
    LIMIT $top
)

SELECT
    run_id,
    run_name,
    period,
    reason,
    detail,
    event_ts AS ts,
    path,
    line_number
FROM located('listed')
ORDER BY is_old ASC, gravity ASC, weight DESC, run_id ASC, seq ASC

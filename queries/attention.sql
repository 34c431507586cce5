-- question: Which runs should be opened first, and why?
-- row: one reason to open one run; recent runs first, then the gravest reason
-- param top INTEGER = 100: how many rows to list
-- column run_id: the run
-- column run_name: its name
-- column period: `recent`, `baseline` or NULL
-- column reason: `fatal`, `missed`, `failed_closed`, `slow_phase`, `long_request` or `silent`
-- column detail: what happened, in words
-- column ts: the time of the evidence
-- column path: its file
-- column line_number: its line
-- caveat: A `silent` run's log stops before a usual milestone: it hung, or was collected early.
-- Two scans with a plain filter each take a third of the time of one with an OR.
WITH last_words AS (
    SELECT * FROM events
    WHERE severity = 'fatal'
    UNION ALL
    SELECT * FROM events
    WHERE kind IN ('panic', 'command_failed', 'hook_failed')
),

fatal AS (
    SELECT
        run_id,
        coalesce(arg_min(template, seq), 'an empty fatal record') AS detail,
        min(seq) AS seq
    FROM last_words
    GROUP BY run_id
),

lacks AS (
    SELECT
        run_id,
        bool_or(is_missed) AS is_missed,
        count(*) FILTER (is_missed) AS missed_count,
        min((NOT is_missed, p50_s, milestone)) AS earliest
    FROM gaps
    GROUP BY run_id
),

usual AS (
    SELECT
        phase_number,
        median(duration_s) AS p50_s,
        1.4826 * mad(duration_s) AS spread_s
    FROM phases
    GROUP BY phase_number
    HAVING count(*) >= 4
),

reasons AS (
    SELECT
        run_id,
        1 AS gravity,
        'fatal' AS reason,
        'ended with: ' || left(detail, 200) AS detail,
        0 AS weight,
        seq
    FROM fatal
    UNION ALL
    SELECT
        lacks.run_id,
        if(lacks.is_missed, 2, 6) AS gravity,
        if(lacks.is_missed, 'missed', 'silent') AS reason,
        if(lacks.is_missed, 'never reached ', 'the log stops before ')
        || format('{} (usually at {:.1f} s)', lacks.earliest[3], lacks.earliest[2])
        || if(lacks.missed_count > 1, format(', nor {} more', lacks.missed_count - 1), '')
            AS detail,
        -lacks.earliest[2] AS weight,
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
            count(*), arg_min(subject, seq)
        ) AS detail,
        count(*) AS weight,
        min(seq) AS seq
    FROM events
    WHERE kind = 'webhook_failed_closed' AND ts IS NOT NULL
    GROUP BY run_id
    UNION ALL
    SELECT
        phases.run_id,
        4 AS gravity,
        'slow_phase' AS reason,
        format(
            '{} -> {} took {:.1f} s; the median is {:.1f} s',
            phases.from_milestone, phases.to_milestone, phases.duration_s, usual.p50_s
        ) AS detail,
        phases.duration_s / greatest(usual.p50_s, 0.001) AS weight,
        phases.seq
    FROM phases
    INNER JOIN usual ON phases.phase_number = usual.phase_number
    WHERE phases.duration_s > usual.p50_s + greatest(0.5, 0.5 * usual.p50_s, 4 * usual.spread_s)
    UNION ALL
    SELECT
        run_id,
        5 AS gravity,
        'long_request' AS reason,
        format('a request took {:.1f} s', max(duration_ms) / 1000) AS detail,
        max(duration_ms) AS weight,
        max((duration_ms, seq))[2] AS seq
    FROM traces
    WHERE is_request AND duration_ms >= 10000
    GROUP BY run_id
),

listed AS MATERIALIZED (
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
    listed.run_id,
    listed.run_name,
    listed.period,
    listed.reason,
    listed.detail,
    places.ts,
    places.path,
    places.line_number
FROM places
INNER JOIN listed ON places.run_id = listed.run_id AND places.seq = listed.seq
ORDER BY
    listed.is_old ASC, listed.gravity ASC, listed.weight DESC, listed.run_id ASC, listed.seq ASC

-- row: one reason to open one run
-- column run_id: the run
-- column gravity: 1 for the gravest kind of reason
-- column reason: its kind
-- column subject: what it is about. Runs with one reason and subject have the same trouble.
-- column detail: what happened, in words
-- column weight: higher for the worse, among reasons of one kind
-- column logged_by_run_id: the run that has the evidence
-- column seq: the event in that run
-- uses: _builds, _clusters, _cohort_phases, _end_causes, _members, _runs, gaps, stored_endpoints,
--   traces, webhook_failures
WITH lacks AS (
    SELECT
        run_id,
        bool_or(is_missed) AS is_missed,
        count(*) FILTER (is_missed) AS missed_count,
        min({ 'is_unobserved': NOT is_missed, 'p50_s': p50_s, 'milestone': milestone }) AS earliest
    FROM gaps
    WHERE NOT is_hidden
    GROUP BY run_id
),

-- A server that is shut down takes itself off the list, and is not lost.
endpoint_lists AS (
    SELECT
        _members.cluster_id,
        bool_or(_members.end_kind = 'shutdown') AS has_shutdown,
        max(len(string_split(stored.addresses, ' '))) AS most_count,
        max({
            'ts': stored.ts, 'run_id': stored.run_id, 'seq': stored.seq,
            'addresses': string_split(stored.addresses, ' ')
        }) FILTER (stored.ts IS NOT NULL) AS latest
    FROM _members
    LEFT JOIN stored_endpoints AS stored ON _members.run_id = stored.run_id
    GROUP BY _members.cluster_id
),

passages AS MATERIALIZED (
    SELECT * FROM _cohort_phases
),

usual AS (
    SELECT
        cohort,
        to_milestone,
        median(duration_s) AS p50_s,
        1.4826 * mad(duration_s) AS spread_s
    FROM passages
    GROUP BY cohort, to_milestone
    HAVING count(*) >= 4
)

SELECT
    run_id,
    1 AS gravity,
    'fatal' AS reason,
    template AS subject,
    'ended with: ' || last_words AS detail,
    0 AS weight,
    run_id AS logged_by_run_id,
    fatal_seq AS seq
FROM _end_causes
UNION ALL
SELECT
    lacks.run_id,
    if(lacks.is_missed, 2, 6) AS gravity,
    if(lacks.is_missed, 'missed', 'silent') AS reason,
    lacks.earliest['milestone'] AS subject,
    if(lacks.is_missed, 'never reached ', 'the log stops before ')
    || lacks.earliest['milestone'] || format(' (usually at {:.1f} s)', lacks.earliest['p50_s'])
    || if(lacks.missed_count > 1, format(', nor {} more', lacks.missed_count - 1), '') AS detail,
    -lacks.earliest['p50_s'] AS weight,
    lacks.run_id AS logged_by_run_id,
    _runs.event_count AS seq
FROM lacks
INNER JOIN _runs ON lacks.run_id = _runs.run_id
WHERE _runs.end_kind != 'fatal'
UNION ALL
SELECT
    cluster_id AS run_id,
    2 AS gravity,
    'lost_node' AS reason,
    '' AS subject,
    format(
        'its endpoints went from {} servers to {}: {}',
        most_count, len(latest['addresses']), array_to_string(latest['addresses'], ', ')
    ) AS detail,
    0 AS weight,
    latest['run_id'] AS logged_by_run_id,
    latest['seq'] AS seq
FROM endpoint_lists
WHERE len(latest['addresses']) < most_count AND NOT has_shutdown
UNION ALL
SELECT
    run_id,
    3 AS gravity,
    'failed_closed' AS reason,
    arg_min(webhook, seq) AS subject,
    format(
        'requests refused because a webhook failed: {}, first by {}',
        count(*), arg_min(webhook, seq)
    ) AS detail,
    count(*) AS weight,
    run_id AS logged_by_run_id,
    min(seq) AS seq
FROM webhook_failures
WHERE outcome = 'failed_closed'
GROUP BY run_id
UNION ALL
SELECT
    passages.run_id,
    4 AS gravity,
    'slow_phase' AS reason,
    passages.to_milestone AS subject,
    format(
        '{} -> {} took {:.1f} s; the median is {:.1f} s',
        passages.from_milestone, passages.to_milestone, passages.duration_s, usual.p50_s
    ) AS detail,
    passages.duration_s / greatest(usual.p50_s, 0.001) AS weight,
    passages.logged_by_run_id,
    passages.logged_by_seq AS seq
FROM passages
INNER JOIN usual ON passages.cohort = usual.cohort AND passages.to_milestone = usual.to_milestone
WHERE passages.duration_s > usual.p50_s + greatest(0.5, 0.5 * usual.p50_s, 4 * usual.spread_s)
UNION ALL
SELECT
    run_id,
    5 AS gravity,
    'long_request' AS reason,
    '' AS subject,
    format('a request took {:.1f} s', max(duration_ms) / 1000) AS detail,
    max(duration_ms) AS weight,
    run_id AS logged_by_run_id,
    arg_max(seq, (duration_ms, seq)) AS seq
FROM traces
WHERE is_request AND NOT is_long_running AND duration_ms >= 10000
GROUP BY run_id
UNION ALL
SELECT
    _runs.run_id,
    7 AS gravity,
    'failed_build' AS reason,
    _builds.build_id AS subject,
    'its build ended with ' || _builds.result AS detail,
    0 AS weight,
    _runs.run_id AS logged_by_run_id,
    _runs.event_count AS seq
FROM _runs
SEMI JOIN _clusters ON _runs.run_id = _clusters.run_id
INNER JOIN _builds ON _runs.build_id = _builds.build_id
WHERE _builds.outcome = 'failed'

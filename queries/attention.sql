-- question: Which runs should be opened first, and why?
-- row: one run. Recent runs come first; among them those of failed builds, then those with a reason
--   that few in their cohort have, then the gravest reason
-- param top INTEGER = 100: how many rows to list
-- limit: top
-- reads: recent first
-- column run_id: the run
-- column run_name: its name
-- column period: `recent`, `baseline` or NULL, in its cohort
-- column reason: what sets it apart: `fatal`, `missed`, `lost_node`, `failed_closed`,
--   `slow_phase`, `long_request`, `silent` or `failed_build`
-- column detail: what happened, in words
-- column ts: the time of the evidence
-- column path: its file
-- column line_number: its line
-- column other_details: its further reasons, in words
-- column title: its job, build and node
-- column result: its build's result
-- column url: where that build is in the CI
-- column cohort: the runs that it was compared with
-- column job: its job
-- caveat: A `silent` run's log stops before a usual milestone: it hung, or was collected early.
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
    SEMI JOIN _clusters ON _members.cluster_id = _clusters.cluster_id AND _clusters.node_count > 1
    LEFT JOIN stored_endpoints AS stored ON _members.run_id = stored.run_id
    GROUP BY _members.cluster_id
),

-- Runs with the same `reason` and `subject` have the same trouble. The gravest kind is 1, and a
-- higher `weight` is worse within a kind.
reasons AS (
    SELECT
        run_id,
        1 AS gravity,
        'fatal' AS reason,
        template AS subject,
        'ended with: ' || last_words AS detail,
        0 AS weight,
        run_id AS logged_by_run_id,
        fatal_seq AS seq
    FROM _crashes
    UNION ALL
    SELECT
        lacks.run_id,
        if(lacks.is_missed, 2, 6) AS gravity,
        if(lacks.is_missed, 'missed', 'silent') AS reason,
        lacks.earliest['milestone'] AS subject,
        if(lacks.is_missed, 'never reached ', 'the log stops before ')
        || lacks.earliest['milestone'] || format(' (usually at {:.1f} s)', lacks.earliest['p50_s'])
        || if(lacks.missed_count > 1, format(', nor {} more', lacks.missed_count - 1), '')
            AS detail,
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
        cluster_id AS run_id,
        4 AS gravity,
        'slow_phase' AS reason,
        to_milestone AS subject,
        format(
            '{} -> {} took {:.1f} s; it usually takes {:.1f} s',
            from_milestone, to_milestone, duration_s, usual_s
        ) AS detail,
        duration_s / greatest(usual_s, 0.001) AS weight,
        NULL AS logged_by_run_id,
        NULL AS seq
    FROM _phases
    WHERE is_delayed AND duration_s IS NOT NULL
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
        stored_builds.build_id AS subject,
        'its build ended with ' || stored_builds.result AS detail,
        0 AS weight,
        _runs.run_id AS logged_by_run_id,
        _runs.event_count AS seq
    FROM _runs
    INNER JOIN stored_builds ON _runs.build_id = stored_builds.build_id
    WHERE _runs.run_id = _runs.cluster_id AND stored_builds.outcome = 'failed'
),

placed AS MATERIALIZED (
    SELECT
        reasons.*,
        _runs.cohort,
        _runs.cluster_id,
        _runs.period,
        _runs.started_at
    FROM reasons
    INNER JOIN _runs ON reasons.run_id = _runs.run_id AND _runs.is_shown
),

sizes AS (
    SELECT
        cohort,
        count(*) AS cluster_count
    FROM _clusters
    WHERE is_shown AND period IS NOT NULL
    GROUP BY cohort
),

-- Among the recent clusters and the baseline.
common AS (
    SELECT
        placed.cohort,
        placed.reason,
        placed.subject
    FROM placed
    INNER JOIN sizes ON placed.cohort = sizes.cohort
    WHERE placed.period IS NOT NULL AND placed.reason != 'fatal'
    GROUP BY placed.cohort, placed.reason, placed.subject
    HAVING count(DISTINCT placed.cluster_id) >= greatest(3, min(sizes.cluster_count) / 5)
),

-- One crash loop must not fill the list.
repeats AS (
    SELECT run_id FROM placed
    WHERE reason = 'fatal'
    QUALIFY row_number() OVER (PARTITION BY cluster_id, subject ORDER BY started_at, run_id) > 1
),

marked AS (
    SELECT
        placed.*,
        common.reason IS NOT NULL AS is_common,
        placed.reason = 'fatal' AND placed.run_id IN (FROM repeats) AS is_repeat
    FROM placed
    LEFT JOIN common
        ON
            placed.cohort = common.cohort AND placed.reason = common.reason
            AND placed.subject = common.subject
),

leading_reasons AS (
    SELECT
        *,
        string_agg(if(reason = 'failed_build', NULL, detail), '; ')
            OVER (by_rank ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) AS other_details
    FROM marked
    WINDOW by_rank AS (PARTITION BY run_id ORDER BY is_common, gravity, -weight, seq, subject)
    QUALIFY row_number() OVER by_rank = 1
),

ranked AS MATERIALIZED (
    SELECT
        own.*,
        _runs.job,
        _runs.run_name,
        _run_title(_runs) AS title,
        coalesce(builds.result, _label(_runs, 'result')) AS run_result,
        builds.url,
        row_number() OVER (
            ORDER BY
                _runs.period IS DISTINCT FROM 'recent',
                own.is_repeat,
                builds.outcome IS DISTINCT FROM 'failed',
                own.is_common,
                own.gravity,
                -own.weight,
                own.run_id
        ) AS place
    FROM leading_reasons AS own
    INNER JOIN _runs ON own.run_id = _runs.run_id
    LEFT JOIN stored_builds AS builds ON _runs.build_id = builds.build_id
    ORDER BY place
    LIMIT $top
),

listed AS MATERIALIZED (
    SELECT
        ranked.* REPLACE (
            coalesce(ranked.logged_by_run_id, ends.logged_by_run_id) AS run_id,
            coalesce(ranked.seq, ends.logged_by_seq) AS seq
        ),
        ranked.run_id AS listed_run_id
    FROM _milestones AS ends
    RIGHT JOIN ranked ON ends.cluster_id = ranked.run_id AND ends.milestone = ranked.subject
)

SELECT
    listed_run_id AS run_id,
    run_name,
    period,
    reason,
    detail,
    event_ts AS ts,
    path,
    line_number,
    other_details,
    title,
    run_result AS result,
    url,
    nullif(cohort, '') AS cohort,
    job
FROM located('listed')
ORDER BY place

-- row: one thing that happened in a run, or a usual milestone that did not
-- param run_ids VARCHAR[]: the runs
-- column run_id: the run
-- column elapsed_s: seconds from its start; NULL for what did not happen or has no time
-- column what: `milestone`, `missed`, `unobserved`, `absent`, `stall`, `webhook`, `request`,
--   `delay`, a severity, or the `kind` of another component's event
-- column detail: the milestone, or a description
-- column fleet_p50_s: for a milestone of a bootstrap, the median of its cohort
-- column fleet_p95_s: their 95th percentile
-- column seq: the event; NULL if another server logged it
-- column logged_by: that server's node
-- column component: whose log shows it
-- column phase: for a milestone or a delay, the phase of the chain that ends there
-- column duration_s: how long that took
-- column usual_s: its median in the cohort
-- column cause: for a delay, as in `delays`
-- column certainty: likewise
-- column culprit: likewise
-- A message is unusual when under half of the other runs of the cohort print it.
-- uses: _arrivals, _bootstraps, _clusters, _end_causes, _expectations, _passages, _run_milestones,
--   _runs, complaints, delays, gaps, stalls, stored_runs, webhook_failures, _beside, _elapsed_s,
--   _is_landmark, _node_name, _shortened
WITH shown AS MATERIALIZED (
    SELECT * FROM _runs
    WHERE list_contains($run_ids, run_id)
),

shown_bootstraps AS MATERIALIZED (
    SELECT * FROM _clusters
    WHERE is_bootstrap AND list_contains($run_ids, run_id)
),

peers AS MATERIALIZED (
    SELECT
        _runs.run_id,
        _runs.cohort,
        count(*) OVER (PARTITION BY _runs.cohort) AS run_count
    FROM _runs
    SEMI JOIN shown ON _runs.cohort = shown.cohort
),

usual AS (
    SELECT
        peers.cohort,
        complaints.template
    FROM complaints
    INNER JOIN peers ON complaints.run_id = peers.run_id
    GROUP BY peers.cohort, complaints.template
    HAVING 2 * (count(DISTINCT peers.run_id) - 1) >= greatest(max(peers.run_count) - 1, 1)
),

arrived AS MATERIALIZED (
    SELECT * FROM _arrivals
    WHERE list_contains($run_ids, run_id)
),

baselines AS (
    SELECT
        cohort,
        count(*) AS cluster_count
    FROM _bootstraps
    WHERE cohort_period = 'baseline'
    GROUP BY cohort
),

-- When many recent clusters lose a milestone, it is no longer expected, and is no gap.
absent AS (
    SELECT
        own.run_id,
        'absent' AS what,
        times.milestone AS detail,
        times.p50_s,
        times.p95_s
    FROM shown_bootstraps AS own
    INNER JOIN _expectations AS times
        ON own.cohort = times.cohort AND own.minor_version >= times.since_minor
    INNER JOIN baselines ON own.cohort = baselines.cohort
    ANTI JOIN arrived ON own.run_id = arrived.run_id AND times.milestone = arrived.milestone
    WHERE
        own.cohort_period = 'recent'
        AND times.baseline_reached >= greatest(3, baselines.cluster_count / 2)
        AND NOT times.is_expected
        AND _is_landmark(times.milestone)
),

happenings AS (
    SELECT
        arrived.run_id,
        if(arrived.logged_by_run_id = arrived.run_id, arrived.logged_by_seq, NULL) AS seq,
        arrived.elapsed_s,
        'milestone' AS what,
        arrived.milestone AS detail,
        times.p50_s,
        times.p95_s,
        nullif(arrived.logged_by_run_id, arrived.run_id) AS logged_by_run_id,
        _passages.from_milestone || ' -> ' || _passages.to_milestone AS phase,
        _passages.duration_s,
        _passages.usual_s
    FROM arrived
    LEFT JOIN _expectations AS times
        ON arrived.cohort = times.cohort AND arrived.milestone = times.milestone
    LEFT JOIN _passages
        ON arrived.run_id = _passages.run_id AND arrived.milestone = _passages.to_milestone
    UNION ALL BY NAME
    SELECT
        delays.* EXCLUDE (path), -- noqa: RF02
        arrived.elapsed_s,
        'delay' AS what,
        delays.from_milestone || ' -> ' || delays.to_milestone AS phase,
        concat(
            delays.cause,
            ' ' || delays.culprit,
            ' (' || delays.certainty || ')',
            '. ' || delays.evidence,
            format(' See {}:{}', parse_filename(delays.path), delays.line_number)
        ) AS detail
    FROM delays
    LEFT JOIN arrived ON delays.run_id = arrived.run_id AND delays.to_milestone = arrived.milestone
    UNION ALL BY NAME
    SELECT * FROM _beside('shown')
    UNION ALL BY NAME
    -- A restart or a further node has its own clock, and cannot be set beside bootstraps.
    SELECT
        own.run_id,
        own.seq,
        own.ts,
        'milestone' AS what,
        own.milestone AS detail
    FROM _run_milestones AS own
    SEMI JOIN shown ON own.run_id = shown.run_id
    ANTI JOIN shown_bootstraps ON own.run_id = shown_bootstraps.run_id
    UNION ALL BY NAME
    SELECT
        run_id,
        if(is_missed, 'missed', 'unobserved') AS what,
        milestone AS detail,
        p50_s,
        p95_s
    FROM gaps
    UNION ALL BY NAME
    SELECT * FROM absent
    UNION ALL BY NAME
    SELECT
        run_id,
        seq,
        released_at AS ts,
        'stall' AS what,
        format('{} requests held, the longest for {:.0f} ms', trace_count, longest_ms) AS detail
    FROM stalls
    UNION ALL BY NAME
    SELECT
        run_id,
        min(seq) AS seq,
        min(ts) AS ts,
        'webhook' AS what,
        format('{} {}: {}', webhook, replace(outcome, '_', ' '), cause)
        || if(count(*) > 1, format(' ({} times)', count(*)), '') AS detail
    FROM webhook_failures
    GROUP BY run_id, webhook, outcome, cause
    UNION ALL BY NAME
    SELECT
        complaints.run_id,
        min(complaints.seq) AS seq,
        min(complaints.ts) AS ts,
        complaints.severity AS what,
        _shortened(complaints.template)
        || if(count(*) > 1, format(' ({} times)', count(*)), '')
        || coalesce('; the cause of its end: ' || min(why.end_detail), '') AS detail
    FROM complaints
    LEFT JOIN _end_causes AS why
        ON complaints.run_id = why.run_id AND complaints.seq = why.seq AND why.adds_words
    INNER JOIN shown ON complaints.run_id = shown.run_id
    LEFT JOIN usual ON shown.cohort = usual.cohort AND complaints.template = usual.template
    WHERE
        NOT list_contains(getvariable('failed_call_kinds'), complaints.kind)
        AND (usual.template IS NULL OR complaints.severity = 'fatal' OR why.run_id IS NOT NULL)
    GROUP BY complaints.run_id, complaints.severity, complaints.template
),

timed AS (
    SELECT
        happenings.* REPLACE (
            coalesce(happenings.elapsed_s, _elapsed_s(shown.started_at, happenings.ts)) AS elapsed_s
        ),
        shown.started_at,
        if(other.run_id IS NULL, NULL, coalesce(_node_name(other), other.run_name)) -- noqa: RF02
            AS logged_by
    FROM happenings
    INNER JOIN shown ON happenings.run_id = shown.run_id
    LEFT JOIN stored_runs AS other ON happenings.logged_by_run_id = other.run_id
)

SELECT
    run_id,
    elapsed_s,
    what,
    detail,
    p50_s AS fleet_p50_s,
    p95_s AS fleet_p95_s,
    seq,
    logged_by,
    coalesce(component, 'kube-apiserver') AS component,
    phase,
    duration_s,
    usual_s,
    cause,
    certainty,
    culprit
FROM timed
-- A run's own events stay in the order of its log, and the other servers' go between them.
ORDER BY
    started_at,
    run_id,
    if(seq IS NULL, elapsed_s, coalesce(max(elapsed_s) OVER (PARTITION BY run_id ORDER BY seq), 0)),
    seq,
    p50_s,
    detail

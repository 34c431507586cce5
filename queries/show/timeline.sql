-- row: one thing that happened in a run, or a usual milestone that did not
-- param run_ids VARCHAR[]: the runs
-- column run_id: the run
-- column elapsed_s: seconds from its start; NULL for what did not happen or has no time
-- column what: `milestone`, `missed`, `unobserved`, `absent`, `stall`, `webhook` or a severity
-- column detail: the milestone, or a description
-- column fleet_p50_s: for a milestone, the median of all bootstraps
-- column fleet_p95_s: their 95th percentile
-- column seq: the event
-- column is_landmark: false for a milestone that is too minor for the report
-- A message is unusual when under half of the other runs print it.
-- uses: arrival_times, bootstraps, complaints, gaps, milestone_stats, milestones, runs, stalls,
--   webhook_failures, _elapsed_s, _is_landmark, _shortened
WITH usual AS (
    SELECT template
    FROM complaints
    GROUP BY template
    HAVING 2 * (count(DISTINCT run_id) - 1) >= (SELECT greatest(count(*) - 1, 1) FROM runs)
),

own AS (
    SELECT * FROM milestones
    WHERE list_contains($run_ids, run_id)
),

baseline AS (
    SELECT count(*) AS run_count FROM bootstraps
    WHERE period = 'baseline'
),

-- When many recent runs lose a milestone, it is no longer expected, and is no gap.
absent AS (
    SELECT
        bootstraps.run_id,
        'absent' AS what,
        times.milestone AS detail,
        times.p50_s,
        times.p95_s
    FROM bootstraps
    INNER JOIN arrival_times AS times ON bootstraps.minor_version >= times.since_minor
    INNER JOIN milestone_stats AS stats ON times.milestone = stats.milestone
    INNER JOIN baseline ON times.baseline_reached >= greatest(3, baseline.run_count / 2)
    ANTI JOIN own ON bootstraps.run_id = own.run_id AND times.milestone = own.milestone
    WHERE
        list_contains($run_ids, bootstraps.run_id)
        AND bootstraps.period = 'recent'
        AND NOT stats.is_expected
        AND _is_landmark(times.milestone)
),

happenings AS (
    SELECT
        own.run_id,
        own.seq,
        own.ts,
        'milestone' AS what,
        own.milestone AS detail,
        stats.p50_s,
        stats.p95_s
    FROM own
    LEFT JOIN milestone_stats AS stats ON own.milestone = stats.milestone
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
        || if(count(*) > 1, format(' ({} times)', count(*)), '') AS detail
    FROM complaints
    LEFT JOIN usual ON complaints.template = usual.template
    WHERE
        NOT list_contains(getvariable('failed_call_kinds'), complaints.kind)
        AND (usual.template IS NULL OR complaints.severity = 'fatal')
    GROUP BY complaints.run_id, complaints.severity, complaints.template
)

SELECT
    runs.run_id,
    _elapsed_s(runs.started_at, happenings.ts) AS elapsed_s,
    happenings.what,
    happenings.detail,
    happenings.p50_s AS fleet_p50_s,
    happenings.p95_s AS fleet_p95_s,
    happenings.seq,
    _is_landmark(happenings.detail) AS is_landmark
FROM happenings
INNER JOIN runs ON happenings.run_id = runs.run_id
WHERE list_contains($run_ids, happenings.run_id)
ORDER BY runs.run_id, happenings.seq, happenings.p50_s, happenings.detail

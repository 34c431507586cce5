-- What each second of a bootstrap went on. `_waits` has that for the build as a whole, and for each
-- milestone that a pod or a node gives. In a phase, what its own end waited for goes first.

-- The `goal` in `_waits` that is this milestone's.
CREATE MACRO _goal(milestone) AS regexp_replace(milestone, '^(?:ready|running):', '');

-- What a subject is known by from night to night: an image without its tag.
CREATE MACRO _lasting(activity, subject) AS
if(activity = 'image_pull', regexp_replace(subject, '(?::[^/]*)?(?:@.*)?$', ''), subject);

-- What a step is called.
CREATE MACRO _step_title(step) AS concat_ws(' : ', step.role, step.name);

-- The stretches of each row of the table named `spans`, which has a `span`, a `cluster_id`, a
-- `to_milestone`, a `from_ts` and a `to_ts`. They have no gap and no overlap.
CREATE MACRO _stretches_of(spans) AS TABLE
    WITH inside AS MATERIALIZED (
        SELECT
            own.span,
            stored.* REPLACE (greatest(stored.from_ts, own.from_ts) AS from_ts),
            own.to_ts AS span_to
        FROM stored_waits AS stored
        INNER JOIN query_table(spans) AS own
            ON
                stored.cluster_id = own.cluster_id
                AND stored.from_ts < own.to_ts AND stored.to_ts > own.from_ts
        WHERE own.from_ts < own.to_ts AND stored.goal IN ('', _goal(own.to_milestone))
    ),

    of_build AS (
        SELECT * FROM inside
        WHERE goal = ''
    ),

    of_goal AS (
        SELECT * FROM inside
        WHERE goal != ''
    ),

    edges AS (
        SELECT
            span,
            from_ts
        FROM inside
        UNION
        SELECT
            span,
            to_ts
        FROM of_goal
        WHERE to_ts < span_to
    ),

    chosen AS (
        SELECT
            edges.*,
            of_build.span_to,
            of_build.step,
            of_build.stage,
            if(of_goal.to_ts > edges.from_ts, of_goal, of_build) AS wait
        FROM edges
        ASOF INNER JOIN of_build ON edges.span = of_build.span AND edges.from_ts >= of_build.from_ts
        ASOF LEFT JOIN of_goal ON edges.span = of_goal.span AND edges.from_ts >= of_goal.from_ts
    ),

    begun AS (
        SELECT
            * EXCLUDE (wait),
            wait['activity'] AS activity,
            wait['subject'] AS subject,
            wait['pod'] AS pod,
            wait['error'] AS error,
            wait['source_id'] AS source_id,
            wait['line_number'] AS line_number
        FROM chosen
        QUALIFY
            (wait['goal'], wait['from_ts'], step) IS DISTINCT FROM
            lag((wait['goal'], wait['from_ts'], step)) OVER (PARTITION BY span ORDER BY from_ts)
    )

    SELECT
        * EXCLUDE (span_to),
        lead(from_ts, 1, span_to) OVER (PARTITION BY span ORDER BY from_ts) AS to_ts
    FROM begun;

-- row: a row of `critical_path`, by the number of its cluster
CREATE TABLE _path AS
WITH waiting AS MATERIALIZED (
    SELECT
        cluster_id,
        min(from_ts) AS begins_at
    FROM stored_waits
    WHERE goal = ''
    GROUP BY cluster_id
),

points AS (
    SELECT
        usual.milestone_number,
        usual.milestone,
        usual.milestone IN ('serving', 'priority_classes', 'service:default/kubernetes') AS is_own,
        _chains.to_number IS NOT NULL AS ends_a_phase,
        _chains.phase_number IS NOT NULL AS in_chain
    FROM _usual_milestones AS usual
    LEFT JOIN _chains ON usual.milestone_number = _chains.to_number
),

reached AS NOT MATERIALIZED (
    SELECT
        _landmarks.number,
        _landmarks.elapsed_s,
        points.* EXCLUDE (milestone_number)
    FROM _landmarks
    INNER JOIN points ON _landmarks.milestone_number = points.milestone_number
),

-- A milestone that comes right after another ends no phase, and can still be the last.
extents AS (
    SELECT
        number,
        coalesce(max(elapsed_s) FILTER (is_own), 0) AS own_s,
        greatest(max(elapsed_s) FILTER (ends_a_phase), own_s) AS phases_s,
        list(elapsed_s) FILTER (NOT ends_a_phase) AS others
    FROM reached
    GROUP BY number
),

bootstrapped AS MATERIALIZED (
    SELECT
        _clusters.number,
        _clusters.cluster_id,
        _clusters.started_at,
        waiting.begins_at,
        coalesce(extents.own_s, 0) AS own_s,
        greatest(
            extents.phases_s,
            list_max(list_filter(extents.others, LAMBDA s: s < extents.phases_s + 2)),
            0
        ) AS last_s
    FROM _clusters
    LEFT JOIN extents ON _clusters.number = extents.number
    LEFT JOIN waiting ON _clusters.cluster_id = waiting.cluster_id
    WHERE _clusters.is_shown AND _clusters.is_bootstrap
),

with_waits AS MATERIALIZED (
    SELECT * FROM bootstrapped
    WHERE begins_at IS NOT NULL
),

-- The path is cut at the start, at the chain's milestones in this cluster's order, and at its end.
cuts AS (
    SELECT
        reached.number,
        reached.elapsed_s,
        arg_max(reached.milestone, (reached.in_chain, reached.milestone)) AS milestone
    FROM reached
    INNER JOIN with_waits ON reached.number = with_waits.number
    WHERE
        reached.elapsed_s > 0
        AND (reached.in_chain OR reached.elapsed_s IN (with_waits.own_s, with_waits.last_s))
    GROUP BY ALL
    UNION ALL
    SELECT
        number,
        0 AS elapsed_s,
        'start' AS milestone
    FROM with_waits
),

spans AS MATERIALIZED (
    SELECT
        row_number() OVER () AS span,
        with_waits.number,
        with_waits.cluster_id,
        cuts.milestone AS to_milestone,
        cuts.elapsed_s > 0 AND cuts.elapsed_s <= with_waits.own_s AS is_own,
        _after(with_waits.started_at, 1000 * cuts.elapsed_s) AS to_ts,
        lag(to_ts, 1, with_waits.begins_at) OVER (PARTITION BY cuts.number ORDER BY cuts.elapsed_s)
            AS from_ts
    FROM cuts
    INNER JOIN with_waits ON cuts.number = with_waits.number
)

SELECT
    spans.number,
    spans.to_milestone,
    found.from_ts,
    _elapsed_s(found.from_ts, found.to_ts) AS duration_s,
    if(spans.is_own, 'control_plane', found.activity) AS activity,
    if(spans.is_own, NULL, found.subject) AS subject,
    found.step,
    if(spans.is_own, NULL, found.pod) AS pod,
    if(spans.is_own, NULL, found.source_id) AS source_id,
    if(spans.is_own, NULL, found.line_number) AS line_number
FROM _stretches_of('spans') AS found
INNER JOIN spans ON found.span = spans.span
UNION ALL BY NAME
SELECT
    number,
    unnest([started_at, _after(started_at, 1000 * own_s)]) AS from_ts,
    unnest([own_s, round(last_s - own_s, 6)]) AS duration_s,
    unnest(['control_plane', 'unknown']) AS activity
FROM bootstrapped
WHERE begins_at IS NULL;

-- row: a stretch of a bootstrap. They have no gap and no overlap, from its build's first step, or
--   else its own start, to its last milestone
-- column run_id: the cluster's first run
-- column started_at: when the stretch began
-- column elapsed_s: that, in seconds from the cluster's start; negative before it
-- column duration_s: how long it lasted
-- column activity: `control_plane`, `step`, `image_pull`, `scheduling`, `network`,
--   `container_start`, `crash_loop`, `readiness` or `unknown`
-- column subject: the step, the image or the workload
-- column step: the step that was running
-- column pod: the `namespace/name` of the pod that waited, or that asked for the image
-- column to_milestone: the next milestone; `start` before the cluster's. NULL with no step or pod
-- column path: the file that shows it
-- column line_number: its line
-- column cluster_id: the cluster
-- column job: its job
-- column branch: its branch
-- column build_type: its type of build
-- column cohort: the clusters that it is compared with
-- column build_id: its build
CREATE VIEW critical_path AS
WITH files AS (
    SELECT
        source_id,
        path
    FROM stored_sources
    SEMI JOIN _path ON stored_sources.source_id = _path.source_id
)

SELECT
    _clusters.cluster_id AS run_id,
    _path.from_ts AS started_at,
    _elapsed_s(_clusters.started_at, _path.from_ts) AS elapsed_s,
    _path.duration_s,
    _path.activity,
    _path.subject,
    _path.step,
    _path.pod,
    _path.to_milestone,
    coalesce(files.path, if(_path.activity = 'control_plane', _runs.path, NULL)) AS path,
    _path.line_number,
    _clusters.cluster_id,
    _clusters.job,
    _clusters.branch,
    _clusters.build_type,
    nullif(_clusters.cohort, '') AS cohort,
    _clusters.build_id
FROM _path
INNER JOIN _clusters ON _path.number = _clusters.number
INNER JOIN _runs ON _clusters.cluster_id = _runs.run_id
LEFT JOIN files ON _path.source_id = files.source_id
WHERE _path.duration_s > 0;

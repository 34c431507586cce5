-- The answers, which take a cohort's history and the settings: `bootstraps`, `phases`, `delays` and
-- `findings`. A table that is only declared here gets its rows from `check/answers.py`.

-- row: a cohort that has a cluster in its history
CREATE TABLE _cohorts (
    cohort VARCHAR,
    done VARCHAR,  -- the milestone that usually ends its total time
    last_end_count BIGINT,  -- its milestones with `is_last_end`
    usual_total_s DOUBLE
);

-- row: a milestone that is not rare in a cohort, or that the settings name
CREATE TABLE _usual_milestones (
    cohort VARCHAR,
    milestone VARCHAR,
    milestone_number BIGINT,  -- a key that is cheaper to join on
    usual_s DOUBLE,  -- when it is usually reached
    usual_p95_s DOUBLE,
    is_landmark BOOLEAN,
    ends_total BOOLEAN,  -- whether the total time lasts until it, where it comes last
    is_last_end BOOLEAN,  -- whether a cluster that lacks it has no total time
    is_expected BOOLEAN,
    since_minor BIGINT,  -- the first minor version that can log it
    first_day BIGINT,  -- the `day_number` on which the history first has it
    order_s DOUBLE,  -- its median nowadays, which orders the milestones; NULL if few reach it
    overdue_s DOUBLE,  -- it is due in a cluster that has logged for longer
    is_mostly_seen BOOLEAN  -- whether at least as many reach it as leave it unobserved
);

-- row: a phase of a cohort
CREATE TABLE _chains (
    cohort VARCHAR,
    phase_number BIGINT,  -- its place in the chain; NULL beside it
    from_milestone VARCHAR,
    to_milestone VARCHAR,
    from_number BIGINT,  -- their numbers in `_usual_milestones`; NULL for `start`
    to_number BIGINT,
    usual_s DOUBLE,
    usual_from TIMESTAMP,  -- the start of the first cluster that this rests on
    usual_to TIMESTAMP,  -- and of the last
    begins_s DOUBLE,  -- when it usually begins
    early_s DOUBLE,  -- to begin before this is unusually early
    least_s DOUBLE  -- to take less than this much longer is no delay
);

-- row: a milestone that a shown bootstrap reached, unless it is rare in its cohort
CREATE VIEW _arrivals AS
SELECT
    _clusters.number,
    usual.milestone_number,
    usual.is_landmark,
    _milestones.elapsed_s
FROM _milestones
INNER JOIN _clusters ON _milestones.cluster_id = _clusters.cluster_id
INNER JOIN _usual_milestones AS usual
    ON _clusters.cohort = usual.cohort AND _milestones.milestone = usual.milestone
WHERE _clusters.is_shown AND _clusters.is_bootstrap;

-- row: such a milestone that is a landmark
CREATE TABLE _landmarks AS
SELECT * FROM _arrivals
WHERE is_landmark;

-- The milestones that are expected of each shown bootstrap, and that the table named `arrivals`
-- lacks. That is `_landmarks` or, `with_others`, `_arrivals`.
CREATE MACRO _gaps_in(arrivals, with_others) AS TABLE
    WITH arrived AS MATERIALIZED (
        SELECT
            number,
            milestone_number
        FROM query_table(arrivals)
    ),

    progress AS (
        SELECT
            arrived.number,
            list(arrived.milestone_number) AS reached,
            max(if(usual.is_landmark, usual.order_s, NULL)) AS furthest_s
        FROM arrived
        INNER JOIN _usual_milestones AS usual ON arrived.milestone_number = usual.milestone_number
        GROUP BY arrived.number
    ),

    first_days AS (
        SELECT
            arrived.milestone_number,
            max(_clusters.day_number) AS day_number
        FROM arrived
        INNER JOIN _clusters ON arrived.number = _clusters.number
        GROUP BY arrived.milestone_number
    ),

    oldest_days AS (
        SELECT
            cohort,
            max(day_number) FILTER (is_in_history) AS of_history,
            max(day_number) AS of_all
        FROM _clusters
        WHERE is_bootstrap AND (is_shown OR is_in_history)
        GROUP BY cohort
    ),

    -- What a cohort did without for its first three days came later, and is not expected before.
    -- In the history, that goes by the history alone, whatever else is shown.
    expected AS MATERIALIZED (
        SELECT
            usual.*,
            if(_is_of_nodes(usual.milestone), _family(usual.milestone), NULL) AS node_family,
            greatest(usual.first_day, first_days.day_number) AS first_seen,
            if(oldest_days.of_history - usual.first_day >= 3, usual.first_day, NULL) AS added_day,
            if(oldest_days.of_all - first_seen >= 3, first_seen, NULL) AS older_added_day
        FROM _usual_milestones AS usual
        INNER JOIN oldest_days ON usual.cohort = oldest_days.cohort
        LEFT JOIN first_days ON usual.milestone_number = first_days.milestone_number
        WHERE usual.is_expected AND (usual.is_landmark OR with_others)
    ),

    due AS (
        SELECT
            _clusters.number,
            _clusters.cluster_id,
            progress.reached,
            expected.milestone_number,
            expected.milestone,
            expected.usual_s,
            expected.usual_p95_s,
            _clusters.hidden_s > expected.order_s AS is_hidden,
            CASE
                WHEN expected.node_family IS NULL
                    THEN NOT is_hidden AND (
                        _clusters.is_fatal
                        OR _clusters.logged_s > expected.overdue_s
                        OR progress.furthest_s > expected.order_s
                    )
                -- Objects and the logs of nodes are saved when the build is over.
                ELSE
                    list_contains(_clusters.node_families, expected.node_family)
                    AND list_has_any(
                        _clusters.untimed_milestones, [expected.milestone, expected.node_family]
                    ) IS NOT TRUE
                    AND NOT _clusters.is_cut_short
            END IS TRUE AS is_missed
        FROM _clusters
        LEFT JOIN progress ON _clusters.number = progress.number
        INNER JOIN expected ON _clusters.cohort = expected.cohort
        WHERE
            _clusters.is_shown AND _clusters.is_bootstrap
            AND _clusters.minor_version >= expected.since_minor
            AND (
                _clusters.day_number
                > if(_clusters.is_in_history, expected.added_day, expected.older_added_day)
            ) IS NOT TRUE
            -- A late add-on that few logs are long enough to show would list every run.
            AND (is_missed OR expected.is_mostly_seen)
    )

    SELECT * EXCLUDE (reached) FROM due
    WHERE list_contains(reached, milestone_number) IS NOT TRUE;

-- row: a row of `gaps`
CREATE TABLE _gaps AS
SELECT * FROM _gaps_in('_landmarks', FALSE);

-- row: a landmark that a bootstrap could log and did not, though it is expected in its cohort
-- column run_id: the cluster's first run
-- column milestone: what the cluster lacks
-- column is_missed: true if it ended fatally, logged long enough or went on to a later milestone;
--   else merely unobserved. That of a pod or a node is missed if the cluster has the logs for it.
-- column p50_s: when it is usually reached
-- column p95_s: the 95th percentile of that
-- column is_hidden: whether it may be in a rotated file that is missing. Then it is unobserved.
CREATE VIEW gaps AS
SELECT
    cluster_id AS run_id,
    milestone,
    is_missed,
    usual_s AS p50_s,
    usual_p95_s AS p95_s,
    is_hidden
FROM _gaps;

-- row: a row of `phases`, by the numbers of its cluster and of the milestone that ends it
CREATE TABLE _passages AS
WITH ends AS (
    SELECT
        number,
        milestone_number,
        elapsed_s
    FROM _landmarks
    UNION ALL
    SELECT
        number,
        milestone_number,
        NULL AS elapsed_s
    FROM _gaps
    WHERE is_missed
),

starts AS (
    SELECT _landmarks.* FROM _landmarks
    SEMI JOIN _chains ON _landmarks.milestone_number = _chains.from_number
),

timed AS MATERIALIZED (
    SELECT
        ends.number,
        _chains.to_number,
        _chains.phase_number,
        if(_chains.from_number IS NULL, 0, starts.elapsed_s) AS from_s,
        round(ends.elapsed_s - from_s, 6) AS duration_s,
        from_s + coalesce(duration_s, _chains.usual_s) AS to_s,
        duration_s - _chains.usual_s AS excess_s,
        -- The time by which the milestone before came early is no loss, unless it is so much more
        -- than the excess that the whole cluster was merely quick.
        if(
            from_s < _chains.early_s AND _chains.begins_s - from_s < 2 * excess_s + 0.5,
            _chains.begins_s - from_s,
            0
        ) AS head_start_s,
        greatest(_chains.usual_s / 2, _chains.least_s) AS least_loss_s,
        (excess_s - head_start_s >= least_loss_s) IS TRUE OR duration_s IS NULL AS is_late,
        from_s + excess_s - _chains.begins_s AS ends_late_s
    FROM ends
    INNER JOIN _chains ON ends.milestone_number = _chains.to_number
    LEFT JOIN starts
        ON ends.number = starts.number AND _chains.from_number = starts.milestone_number
    WHERE from_s IS NOT NULL AND (duration_s >= 0) IS NOT FALSE
),

late AS MATERIALIZED (
    SELECT * FROM timed
    WHERE is_late
),

-- Lost time counts once: in the chain, else in the first of the phases beside it that overlap.
-- Phases of the chain overlap if a milestone falls behind others. A later one that ends no further
-- behind its time has only waited for that.
repeated AS (
    SELECT DISTINCT
        own.number,
        own.to_number
    FROM late AS own
    INNER JOIN late AS other ON own.number = other.number
    WHERE
        own.from_s < other.to_s AND other.from_s < own.to_s
        AND if(
            own.phase_number IS NULL,
            other.phase_number IS NOT NULL OR other.to_number < own.to_number,
            other.phase_number < own.phase_number AND other.to_s <= own.to_s
            AND own.ends_late_s < other.ends_late_s + own.least_loss_s
        )
)

SELECT
    timed.number,
    timed.to_number,
    timed.duration_s,
    timed.is_late AND repeated.number IS NULL AS is_delayed
FROM timed
LEFT JOIN repeated ON timed.number = repeated.number AND timed.to_number = repeated.to_number
WHERE timed.duration_s IS NOT NULL OR repeated.number IS NULL;

-- row: a row of `phases`, with all columns of `_chains` and `_clusters`
CREATE VIEW _phases AS
SELECT
    _clusters.*,
    _chains.* EXCLUDE (cohort),
    _passages.duration_s,
    _passages.is_delayed
FROM _passages
INNER JOIN _chains ON _passages.to_number = _chains.to_number
INNER JOIN _clusters ON _passages.number = _clusters.number;

-- row: a phase of a cluster, on its cohort's chain or beside it. The cluster reached both its ends
--   in order, or began it and missed its end
-- column run_id: the cluster's first run
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column duration_s: how long it took; NULL if it never ended
-- column phase_number: its place in the chain; NULL for a phase beside it
-- column seq: the event that ends it; NULL if another server of the cluster logged that first
-- column run_date: the date on which the cluster started
-- column period: `recent`, `baseline` or NULL
-- column logged_by_run_id: the run that logged its end
-- column logged_by_seq: the event in that run
-- column usual_s: its median in the cohort, from before any slowdown that still stands
-- column in_chain: whether it is on the chain. Only those add up, since the others overlap them.
-- column is_delayed: whether it is in `delays`
-- column cluster_id: the cluster
-- column job: its job
-- column branch: its branch
-- column build_type: its type of build
-- column cohort: the clusters that it is compared with
-- column build_id: its build
-- column started_at: when it started
CREATE VIEW phases AS
WITH ends AS (
    SELECT
        _clusters.number,
        _chains.to_number,
        _milestones.seq,
        _milestones.logged_by_run_id,
        _milestones.logged_by_seq
    FROM _milestones
    INNER JOIN _clusters ON _milestones.cluster_id = _clusters.cluster_id
    INNER JOIN _chains
        ON _clusters.cohort = _chains.cohort AND _milestones.milestone = _chains.to_milestone
)

SELECT
    _clusters.cluster_id AS run_id,
    _chains.from_milestone,
    _chains.to_milestone,
    _passages.duration_s,
    _chains.phase_number,
    ends.seq,
    _clusters.run_date,
    _clusters.period,
    ends.logged_by_run_id,
    ends.logged_by_seq,
    _chains.usual_s,
    _chains.phase_number IS NOT NULL AS in_chain,
    _passages.is_delayed,
    _clusters.cluster_id,
    _clusters.job,
    _clusters.branch,
    _clusters.build_type,
    nullif(_clusters.cohort, '') AS cohort,
    _clusters.build_id,
    _clusters.started_at
FROM ends
RIGHT JOIN _passages ON ends.number = _passages.number AND ends.to_number = _passages.to_number
INNER JOIN _chains ON _passages.to_number = _chains.to_number
INNER JOIN _clusters ON _passages.number = _clusters.number;

-- The total time of each bootstrap that has one. The table named `reached` has their milestones,
-- each with its `cohort`.
CREATE MACRO _totals_in(reached) AS TABLE
    SELECT
        own.cluster_id,
        max(own.elapsed_s) AS total_s
    FROM query_table(reached) AS own
    INNER JOIN _usual_milestones AS usual
        ON own.cohort = usual.cohort AND own.milestone = usual.milestone AND usual.ends_total
    INNER JOIN _cohorts ON own.cohort = _cohorts.cohort
    GROUP BY own.cluster_id
    HAVING count(*) FILTER (usual.is_last_end) = any_value(_cohorts.last_end_count);

-- row: a shown bootstrap that has a total time
CREATE TABLE _totals AS
WITH reached AS (
    SELECT
        _milestones.*,
        _clusters.cohort
    FROM _milestones
    INNER JOIN _clusters ON _milestones.cluster_id = _clusters.cluster_id
    WHERE _clusters.is_shown AND _clusters.is_bootstrap
)

SELECT * FROM _totals_in('reached');

-- row: a cluster whose logs show it being made, or failing to be
-- column run_id: its first run
-- column run_name: that run's name
-- column run_date: the date on which it started
-- column minor_version: its Kubernetes minor version
-- column end_kind: how its first run ended
-- column period: `recent`, `baseline` or NULL
-- column logged_s: from its start to the latest record of any of its servers
-- column total_s: from its start to the `done` of the settings, else to the latest of its usual
--   milestones; NULL if it lacks `done`, or else the chain's end or a usual milestone after that
-- column usual_total_s: the median of that in its cohort, from before any slowdown that stands
-- column done: the milestone that the settings name so, else the last that is usual in its cohort
-- column version: its Kubernetes version
-- column outcome: that of its build
-- column url: where its build is in the CI
-- column labels: those of its build and its first run. In `tables/`, each is a column.
-- column cluster_id: the cluster
-- column job: its job
-- column branch: its branch
-- column build_type: its type of build
-- column cohort: the clusters that it is compared with
-- column build_id: its build
-- column started_at: when it started
CREATE VIEW bootstraps AS
SELECT
    _clusters.cluster_id AS run_id,
    _clusters.run_name,
    _clusters.run_date,
    _clusters.minor_version,
    _runs.end_kind,
    _clusters.period,
    _clusters.logged_s,
    _totals.total_s,
    _cohorts.usual_total_s,
    _cohorts.done,
    _clusters.version,
    stored_builds.outcome,
    stored_builds.url,
    map_concat(stored_builds.labels, _runs.labels) AS labels,
    _clusters.cluster_id,
    _clusters.job,
    _clusters.branch,
    _clusters.build_type,
    nullif(_clusters.cohort, '') AS cohort,
    _clusters.build_id,
    _clusters.started_at
FROM _clusters
INNER JOIN _runs ON _clusters.cluster_id = _runs.run_id
LEFT JOIN _cohorts ON _clusters.cohort = _cohorts.cohort
LEFT JOIN _totals ON _clusters.cluster_id = _totals.cluster_id
LEFT JOIN stored_builds ON _clusters.build_id = stored_builds.build_id
WHERE _clusters.is_shown AND _clusters.is_bootstrap;

-- row: the span of a delay, or of its phase in a usual cluster
-- reads: history
-- DuckDB frees memory when a statement ends. As one, these three need a third more.
CREATE TABLE _delayed_spans AS
WITH delayed AS MATERIALIZED (
    SELECT * FROM _phases
    WHERE is_delayed
)

SELECT * FROM _spans_of('delayed');

-- row: a sign in such a span
-- reads: history
CREATE TABLE _delayed_signs AS
SELECT * FROM _signs_of('_delayed_spans');

-- row: a row of `delays`, as `_causes_of` gives it
CREATE TABLE _delays AS
SELECT * FROM _causes_of('_delayed_spans', '_delayed_signs');

-- row: a row of `phases` that took 1.5 times its usual time, and 0.5 s more, or that never ended.
--   One that only began early is none, nor is one whose lost time an overlapping delay has
-- column run_id: the cluster's first run
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column duration_s: how long it took; NULL if it never ended
-- column usual_s: as in `phases`
-- column cause: `etcd_disk`, `etcd`, `webhook`, `apiserver`, `client_load`, `refused`, `waiting`,
--   or an `activity` of `critical_path`
-- column certainty: `shown` where a log measured the cause, `likely` where it is inferred, and NULL
--   for `unknown`
-- column culprit: the webhook, the client, the refused user, the step, the image or the workload
-- column explained_s: how much of the time beyond `usual_s` the cause accounts for
-- column evidence: what shows it, in words; or which log or flag would
-- column path: the file that has the evidence
-- column line_number: its line
-- column cluster_id: the cluster
-- column job: its job
-- column branch: its branch
-- column build_type: its type of build
-- column cohort: the clusters that it is compared with
-- column build_id: its build
-- column started_at: when it started
-- column step: the step that lost most of the time, or that failed, whatever the cause
CREATE TABLE delays AS
SELECT
    own.cluster_id AS run_id,
    own.from_milestone,
    own.to_milestone,
    own.duration_s,
    own.usual_s,
    own.cause,
    own.certainty,
    own.culprit,
    own.explained_s,
    own.evidence,
    own.path,
    own.line_number,
    _clusters.cluster_id,
    _clusters.job,
    _clusters.branch,
    _clusters.build_type,
    nullif(_clusters.cohort, '') AS cohort,
    _clusters.build_id,
    _clusters.started_at,
    own.step
FROM _with_paths('_delays') AS own
INNER JOIN _clusters ON own.cluster_id = _clusters.cluster_id;

-- row: a row of `check`
CREATE TABLE findings (
    finding VARCHAR,  -- its kind
    subject VARCHAR,  -- the phase, step, milestone or message
    baseline DOUBLE,  -- the value before it began. For `slower`, that is the usual time.
    recent DOUBLE,  -- the value since then
    unit VARCHAR,  -- `s`, `share` or `runs`
    baseline_run_count BIGINT,  -- the clusters, or builds, before it began
    recent_run_count BIGINT,  -- those since then
    run_id VARCHAR,  -- the run of its example
    run_name VARCHAR,  -- that run's name
    ts TIMESTAMP,  -- when the example shows it
    path VARCHAR,  -- the file that does, or the folder of a build with no log
    line_number BIGINT,  -- its line
    p_value DOUBLE,  -- how likely it is by chance
    cohort VARCHAR,  -- the clusters that were compared
    acknowledged VARCHAR,  -- the reason, if the settings acknowledge it
    detail VARCHAR,  -- the finding as a sentence
    since DATE,  -- the UTC day on which it began
    shape VARCHAR,  -- for `slower`: `step`, `drift` or `tail`
    changed VARCHAR,  -- the version or label that changed with it
    cause VARCHAR,  -- the cause that its clusters share; NULL if none is known
    culprit VARCHAR,  -- the webhook, client, refused user, step, image or workload
    url VARCHAR,  -- where the example is in the CI
    build_id VARCHAR,  -- the example's build
    title VARCHAR,  -- the example's job, build and node
    why VARCHAR,  -- the cause in words
    evidence VARCHAR,  -- what shows it, or which log would
    evidence_at VARCHAR,  -- the file and line of that
    job VARCHAR,  -- the example's job
    branch VARCHAR,  -- its branch
    build_type VARCHAR,  -- its type of build
    cluster_id VARCHAR,  -- its cluster; NULL for a build with no log
    started_at TIMESTAMP,  -- when that cluster, or else that build, started
    is_new BOOLEAN,  -- whether it is news, against the latest earlier night of `nightly`
    step VARCHAR  -- the step that lost most of the time, or that failed, whatever the cause
);

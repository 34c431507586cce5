-- row: a phase of its cohort's chain that a cluster went through, or began and never ended
-- column run_id: the cluster
-- column phase: the cohort and the milestone that ends the phase
-- column from_milestone: where it begins
-- column to_milestone: where it ends
-- column from_ts: when it began
-- column to_ts: when it ended, else when the cluster reached a later milestone or its logs end
-- column has_ended: whether it ended
-- column duration_s: how long it took, if it ended
-- column usual_s: its median in the cohort
-- column is_delayed: it never ended, or took 1.5 times as long as `usual_s`, and 0.5 s more
-- uses: _arrivals, _cluster_ends, _clusters, _cohort_chains, gaps, _after, _phases_of
-- cached
WITH counted AS ( -- noqa: ST03
    SELECT * FROM _clusters
    WHERE is_bootstrap
),

ended AS MATERIALIZED (
    SELECT
        passed.*,
        median(passed.duration_s) FILTER (_clusters.is_chosen)
            OVER (PARTITION BY passed.cohort, passed.to_milestone) AS usual_s
    FROM _phases_of('counted', '_cohort_chains') AS passed
    INNER JOIN _clusters ON passed.run_id = _clusters.run_id
    WHERE NOT passed.is_side
),

usual AS (
    SELECT DISTINCT
        cohort,
        phase_number,
        from_milestone,
        to_milestone,
        usual_s
    FROM ended
),

missed AS MATERIALIZED (
    SELECT
        _clusters.run_id,
        usual.*
    FROM gaps
    INNER JOIN _clusters ON gaps.run_id = _clusters.run_id
    INNER JOIN usual ON _clusters.cohort = usual.cohort AND gaps.milestone = usual.to_milestone
    WHERE gaps.is_missed
),

endless AS (
    SELECT
        missed.*,
        min(CASE missed.from_milestone
            WHEN 'start' THEN 0
            WHEN _arrivals.milestone THEN _arrivals.elapsed_s
        END) AS from_s,
        min(_arrivals.elapsed_s) FILTER (usual.phase_number > missed.phase_number) AS went_on_s
    FROM missed
    LEFT JOIN _arrivals ON missed.run_id = _arrivals.run_id
    LEFT JOIN usual ON missed.cohort = usual.cohort AND _arrivals.milestone = usual.to_milestone
    GROUP BY ALL
),

both_kinds AS (
    SELECT
        * EXCLUDE (elapsed_s),
        elapsed_s - duration_s AS from_s,
        elapsed_s AS to_s
    FROM ended
    UNION ALL BY NAME
    SELECT
        *,
        if(went_on_s > from_s, went_on_s, NULL) AS to_s
    FROM endless
    WHERE from_s IS NOT NULL
)

SELECT
    own.run_id,
    (own.cohort, own.to_milestone)::VARCHAR AS phase,
    own.from_milestone,
    own.to_milestone,
    _after(ends.started_at, 1000 * own.from_s) AS from_ts,
    coalesce(_after(ends.started_at, 1000 * own.to_s), ends.ended_at) AS to_ts,
    own.duration_s IS NOT NULL AS has_ended,
    own.duration_s,
    own.usual_s,
    NOT has_ended OR own.duration_s >= own.usual_s + greatest(own.usual_s / 2, 0.5) AS is_delayed
FROM both_kinds AS own
INNER JOIN _cluster_ends AS ends ON own.run_id = ends.run_id

-- row: a cluster that shows a finding, with the cause of its delay in that finding's phase
-- param findings BIGINT[]: for each cluster, the number of the finding
-- param run_ids VARCHAR[]: the cluster
-- param are_affected BOOLEAN[]: whether it shows the finding. The others show what is usual.
-- param from_milestones VARCHAR[]: where the phase begins; NULL for a milestone that is missing
-- param to_milestones VARCHAR[]: where it ends
-- column finding: the finding
-- column cause: as in `delays`, and so are the next three
-- column certainty: how sure that is
-- column culprit: who it is
-- column explained_s: how much time it accounts for
-- column lost_s: the time beyond the usual; NULL if the phase never ended
-- column run_id: the cluster
-- column evidence: as in `delays`
-- column path: the file that has it
-- column line_number: its line
-- uses: _arrivals, _cluster_ends, _after, _causes_of, _is_landmark
WITH asked AS MATERIALIZED (
    SELECT
        unnest($findings) AS phase,
        unnest($run_ids) AS run_id,
        unnest($are_affected) AS is_delayed,
        unnest($from_milestones) AS from_milestone,
        unnest($to_milestones) AS to_milestone
),

reached AS MATERIALIZED (
    SELECT
        asked.*,
        _arrivals.milestone,
        _arrivals.elapsed_s,
        median(_arrivals.elapsed_s) FILTER (NOT asked.is_delayed)
            OVER (PARTITION BY asked.phase, _arrivals.milestone) AS usual_at_s
    FROM _arrivals
    INNER JOIN asked ON _arrivals.run_id = asked.run_id
    WHERE _is_landmark(_arrivals.milestone) OR _arrivals.milestone = asked.to_milestone
),

goals AS (
    SELECT
        phase,
        min(usual_at_s) AS usual_at_s
    FROM reached
    WHERE milestone = to_milestone
    GROUP BY phase
),

-- A milestone that is missing was awaited from the last one that usually comes before it.
bounds AS (
    SELECT
        asked.*,
        coalesce(max(reached.elapsed_s) FILTER (coalesce(
            reached.milestone = asked.from_milestone, reached.usual_at_s < goals.usual_at_s
        )), 0) AS from_s,
        min(reached.elapsed_s) FILTER (reached.milestone = asked.to_milestone) AS to_s,
        min(reached.elapsed_s) FILTER (reached.usual_at_s > goals.usual_at_s) AS went_on_s
    FROM asked
    INNER JOIN goals ON asked.phase = goals.phase
    LEFT JOIN reached ON asked.phase = reached.phase AND asked.run_id = reached.run_id
    GROUP BY ALL
),

compared AS MATERIALIZED (
    SELECT
        bounds.run_id,
        bounds.phase,
        bounds.to_milestone,
        bounds.is_delayed,
        bounds.to_s IS NOT NULL AS has_ended,
        _after(ends.started_at, 1000 * bounds.from_s) AS from_ts,
        coalesce(
            _after(ends.started_at, 1000 * coalesce(
                bounds.to_s, if(bounds.went_on_s > bounds.from_s, bounds.went_on_s, NULL)
            )),
            ends.ended_at
        ) AS to_ts,
        median(bounds.to_s - bounds.from_s) FILTER (NOT bounds.is_delayed)
            OVER (PARTITION BY bounds.phase) AS usual_s,
        bounds.to_s - bounds.from_s AS duration_s
    FROM bounds
    INNER JOIN _cluster_ends AS ends ON bounds.run_id = ends.run_id
    WHERE bounds.is_delayed OR bounds.to_s IS NOT NULL
    QUALIFY (NOT bounds.is_delayed OR duration_s > usual_s) IS NOT FALSE
)

SELECT
    causes.phase AS finding,
    causes.cause,
    causes.certainty,
    causes.culprit,
    causes.explained_s,
    compared.duration_s - compared.usual_s AS lost_s,
    causes.run_id,
    causes.evidence,
    causes.path,
    causes.line_number
FROM _causes_of('compared') AS causes
INNER JOIN compared ON causes.phase = compared.phase AND causes.run_id = compared.run_id
ORDER BY causes.phase, causes.run_id

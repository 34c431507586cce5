-- question: How much time did each job lose to each cause and culprit?
-- row: one cause and culprit of a cohort's `delays`, the costliest first
-- column cause: as in `delays`
-- column culprit: as in `delays`
-- column delay_count: its delays
-- column cluster_count: the clusters that have any
-- column lost_s: the time beyond the usual, of the phases that ended
-- column explained_s: how much of that the cause accounts for
-- column never_ended_count: its phases that never ended
-- column shown_count: its delays in which a log measured the cause
-- column run_id: the cluster with the worst of them, for `bootlake show`
-- column to_milestone: the end of that phase
-- column evidence: what shows the cause there
-- column job: the cohort's job
-- column cohort: the cohort
WITH totals AS (
    SELECT
        _cohort_job(_clusters.job) AS job,
        nullif(own.cohort, '') AS cohort,
        own.cause,
        own.culprit,
        count(*) AS delay_count,
        count(DISTINCT own.cluster_id) AS cluster_count,
        round(fsum(own.duration_s - own.usual_s), 6) AS lost_s,
        round(fsum(own.explained_s), 6) AS explained_s,
        count(*) FILTER (own.duration_s IS NULL) AS never_ended_count,
        count(*) FILTER (own.certainty = 'shown') AS shown_count,
        max({
            'lost_s': own.duration_s - own.usual_s, 'run_id': own.cluster_id,
            'to_milestone': own.to_milestone, 'evidence': own.evidence
        }) AS worst
    FROM _delays AS own
    INNER JOIN _clusters ON own.cluster_id = _clusters.cluster_id
    GROUP BY ALL
)

SELECT
    * EXCLUDE (job, cohort, worst),
    worst['run_id'] AS run_id,
    worst['to_milestone'] AS to_milestone,
    worst['evidence'] AS evidence,
    job,
    cohort
FROM totals
ORDER BY cohort ASC, never_ended_count DESC, lost_s DESC, cause ASC, culprit ASC

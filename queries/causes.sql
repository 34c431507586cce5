-- question: How much time did the fleet lose to each cause and culprit?
-- row: one cause and culprit of the view `delays`, the costliest first
-- column cause: as in `delays`
-- column culprit: the webhook, the client or the refused user
-- column delay_count: its delays
-- column cluster_count: the clusters that have any
-- column lost_s: the time beyond the usual, of the phases that ended
-- column explained_s: how much of that the cause accounts for
-- column never_ended_count: its phases that never ended
-- column shown_count: its delays in which a log measured the cause
-- column run_id: the cluster with the worst of them, for `bootlake show`
-- column to_milestone: the end of that phase
-- column evidence: what shows the cause there
-- caveat: Once most clusters of a cohort are slow, that is its usual time; `check` still sees it.
-- uses: _runs, delays, _split
-- pools
WITH totals AS (
    SELECT
        _split(_runs.cohort) AS split,
        delays.cause,
        delays.culprit,
        count(*) AS delay_count,
        count(DISTINCT delays.run_id) AS cluster_count,
        round(fsum(delays.duration_s - delays.usual_s), 6) AS lost_s,
        round(fsum(delays.explained_s), 6) AS explained_s,
        count(*) FILTER (delays.duration_s IS NULL) AS never_ended_count,
        count(*) FILTER (delays.certainty = 'shown') AS shown_count,
        max({
            'lost_s': delays.duration_s - delays.usual_s, 'run_id': delays.run_id,
            'to_milestone': delays.to_milestone, 'evidence': delays.evidence
        }) AS worst
    FROM delays
    INNER JOIN _runs ON delays.run_id = _runs.run_id
    GROUP BY split, delays.cause, delays.culprit
)

SELECT
    * EXCLUDE (split, worst),
    worst['run_id'] AS run_id,
    worst['to_milestone'] AS to_milestone,
    worst['evidence'] AS evidence,
    split AS cohort
FROM totals
ORDER BY split ASC, never_ended_count DESC, lost_s DESC, cause ASC, culprit ASC

-- row: a webhook that has begun to fail closed in a cohort: in 80% of the five or more clusters
--   since then, and in at most 20% of the three or more before
-- column cohort: the cohort, or ''
-- column webhook: its name
-- column refusing_since: the start of the cluster that divides the two best
-- uses: _bootstraps, _memberships, webhook_offsets
WITH refusals AS (
    SELECT DISTINCT
        _memberships.cluster_id,
        calls.webhook
    FROM webhook_offsets AS calls
    INNER JOIN _memberships ON calls.run_id = _memberships.run_id
    WHERE calls.outcome = 'failed_closed'
),

in_time AS (
    SELECT
        run_id,
        cohort,
        started_at,
        row_number() OVER (PARTITION BY cohort ORDER BY started_at, run_id) - 1 AS before_count,
        count(*) OVER (PARTITION BY cohort) - before_count AS since_count
    FROM _bootstraps
),

onsets AS (
    SELECT
        in_time.*,
        refusals.webhook,
        row_number() OVER (own ORDER BY in_time.before_count) - 1 AS refused_before,
        count(*) OVER own - refused_before AS refused_since
    FROM in_time
    INNER JOIN refusals ON in_time.run_id = refusals.cluster_id
    WINDOW own AS (PARTITION BY in_time.cohort, refusals.webhook)
)

SELECT
    cohort,
    webhook,
    arg_max(started_at, (refused_since / since_count - refused_before / before_count, since_count))
        AS refusing_since
FROM onsets
WHERE
    since_count >= 5
    AND before_count >= 3
    AND refused_since >= 0.8 * since_count
    AND refused_before <= 0.2 * before_count
GROUP BY cohort, webhook

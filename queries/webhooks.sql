-- question: Which webhooks fail, and is it a race with their Service or a lasting fault?
-- row: one webhook in a cohort
-- param grace_s DOUBLE = 60: how far from its Service's address a failure is still a race
-- column webhook: its name
-- column service: its Service
-- column verdict: `lasting` if it is so in any run, else `race` if in any, else `unknown`
-- column failure_count: its failed calls
-- column failed_closed_count: those that refused a request
-- column run_count: the runs in which it failed
-- column race_run_count: runs in which every failure is within the grace of the address
-- column lasting_run_count: runs with a failure beyond the grace, failures that span more than
--   the grace, a Service that never came, or a refusal since `refusing_since`
-- column earliest_offset_s: the earliest failure, in seconds after the address; negative before
-- column latest_offset_s: the latest
-- column causes: why the calls failed
-- column refusing_since: if it has begun to refuse requests in nearly every cluster of a cohort,
--   and seldom did before: the start of the first such cluster. That is no race.
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Calls that succeed are not logged, so a webhook that nobody calls again looks recovered.
WITH refusals AS (
    SELECT DISTINCT
        _members.cluster_id,
        calls.webhook
    FROM _members
    INNER JOIN webhook_offsets AS calls ON _members.run_id = calls.run_id
    WHERE calls.outcome = 'failed_closed'
),

in_time AS (
    SELECT
        cluster_id,
        cohort,
        started_at,
        row_number() OVER (PARTITION BY cohort ORDER BY started_at, cluster_id) - 1 AS before_count,
        count(*) OVER (PARTITION BY cohort) - before_count AS since_count
    FROM _clusters
    WHERE is_shown AND is_bootstrap
),

splits AS (
    SELECT
        in_time.*,
        refusals.webhook,
        row_number() OVER (own ORDER BY in_time.before_count) - 1 AS refused_before,
        count(*) OVER own - refused_before AS refused_since
    FROM in_time
    INNER JOIN refusals ON in_time.cluster_id = refusals.cluster_id
    WINDOW own AS (PARTITION BY in_time.cohort, refusals.webhook)
),

onsets AS (
    SELECT
        cohort,
        webhook,
        arg_max(
            started_at, (refused_since / since_count - refused_before / before_count, since_count)
        ) AS refusing_since
    FROM splits
    WHERE
        since_count >= 5 AND refused_since >= 0.8 * since_count
        AND before_count >= 3 AND refused_before <= 0.2 * before_count
    GROUP BY cohort, webhook
),

per_run AS (
    SELECT
        run_id,
        webhook,
        min(service) AS service,
        count(*) AS failure_count,
        count(*) FILTER (outcome = 'failed_closed') AS failed_closed_count,
        min(offset_s) AS earliest_offset_s,
        max(offset_s) AS latest_offset_s,
        min(ts) AS first_at,
        max(ts) AS last_at,
        bool_and(cause = 'service not found') AS never_found,
        list(DISTINCT cause) AS causes
    FROM webhook_offsets
    GROUP BY run_id, webhook
),

judged AS (
    SELECT
        per_run.*,
        _cohort_job(runs.job) AS job,
        runs.cohort,
        onsets.refusing_since,
        CASE
            WHEN per_run.failed_closed_count > 0 AND runs.started_at >= onsets.refusing_since
                THEN 'lasting'
            WHEN greatest(-per_run.earliest_offset_s, per_run.latest_offset_s) <= $grace_s
                THEN 'race'
            WHEN per_run.latest_offset_s IS NOT NULL THEN 'lasting'
            WHEN _elapsed_s(per_run.first_at, per_run.last_at) > $grace_s THEN 'lasting'
            -- Before 1.23 no address is logged, and a short log may end before the Service comes.
            WHEN
                per_run.never_found
                AND runs.minor_version >= 23
                AND (
                    runs.end_kind != 'unknown'
                    OR _elapsed_s(per_run.first_at, runs.ended_at) > $grace_s
                )
                THEN 'lasting'
        END AS verdict
    FROM per_run
    INNER JOIN runs ON per_run.run_id = runs.run_id
    LEFT JOIN onsets
        ON coalesce(runs.cohort, '') = onsets.cohort AND per_run.webhook = onsets.webhook
)

SELECT
    webhook,
    min(service) AS service,
    coalesce(min(verdict), 'unknown') AS verdict,
    sum(failure_count)::BIGINT AS failure_count,
    sum(failed_closed_count)::BIGINT AS failed_closed_count,
    count(*) AS run_count,
    count(*) FILTER (verdict = 'race') AS race_run_count,
    count(*) FILTER (verdict = 'lasting') AS lasting_run_count,
    min(earliest_offset_s) AS earliest_offset_s,
    max(latest_offset_s) AS latest_offset_s,
    array_to_string(list_sort(list_distinct(flatten(list(DISTINCT causes)))), ', ') AS causes,
    min(refusing_since) AS refusing_since,
    job,
    cohort
FROM judged
GROUP BY job, cohort, webhook
ORDER BY cohort ASC, lasting_run_count DESC, sum(failure_count) DESC, webhook ASC

-- question: How long does each step of a job take, and how often does it fail?
-- row: the steps of one stage, role and name in a cohort, the longest first. Where a build has
--   several, their times are added
-- column stage: as in `steps`
-- column step: `role : name`
-- column kind: `task`, `step`, or a `playbook` or `stage`
-- column is_innermost: whether it holds no other step. Only these add up.
-- column build_count: the builds that have it
-- column p50_s: its median, in those in which it neither failed nor was cut off
-- column p95_s: the 95th percentile
-- column max_s: the longest
-- column recent_p50_s: its median in the recent builds
-- column failed_count: the builds in which it failed
-- column retry_count: its retries in all builds
-- column error: that of its latest failure
-- column job: the cohort's job
-- column cohort: the cohort
WITH of_builds AS (
    SELECT
        steps.stage,
        _step_title(steps) AS step,
        steps.kind,
        coalesce(_builds.cohort, _logs.cohort) AS cohort,
        coalesce(steps.build_id, steps.log_id) AS id,
        min(steps.job) AS job,
        bool_or(coalesce(_builds.period, _logs.period) = 'recent') AS is_recent,
        bool_and(steps.is_innermost) AS is_innermost,
        bool_or(steps.outcome = 'failed') AS has_failed,
        if(bool_or(steps.outcome IN ('failed', 'unknown')), NULL, fsum(steps.duration_s))
            AS seconds,
        sum(steps.retry_count) AS retry_count,
        max(steps.error) FILTER (steps.outcome = 'failed') AS error,
        min(_logs.started_at) AS started_at
    FROM steps
    INNER JOIN _logs ON steps.log_id = _logs.log_id
    LEFT JOIN _builds ON steps.build_id = _builds.build_id
    GROUP BY steps.stage, _step_title(steps), steps.kind, coalesce(_builds.cohort, _logs.cohort), id
)

SELECT
    stage,
    step,
    kind,
    bool_and(is_innermost) AS is_innermost,
    count(*) AS build_count,
    quantile_cont(seconds, 0.5) AS p50_s,
    quantile_cont(seconds, 0.95) AS p95_s,
    max(seconds) AS max_s,
    median(seconds) FILTER (is_recent) AS recent_p50_s,
    count(*) FILTER (has_failed) AS failed_count,
    sum(retry_count)::bigint AS retry_count,
    arg_max(error, (started_at, error)) AS error,
    _cohort_job(min(job)) AS job,
    nullif(of_builds.cohort, '') AS cohort
FROM of_builds
GROUP BY of_builds.cohort, stage, step, kind
ORDER BY cohort ASC, p50_s DESC, stage ASC, step ASC, kind ASC

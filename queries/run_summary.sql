-- question: How did each run go?
-- row: one run
-- column run_id: the run
-- column run_name: its name
-- column version: its version
-- column host: its host
-- column started_at: when it started
-- column start_kind: how it started
-- column end_kind: how it ended
-- column logged_s: from its first record to its latest
-- column serving_s: when it began to listen
-- column priority_classes_s: when the system priority classes were there
-- column kubernetes_service_s: when `default/kubernetes` got its address
-- column dns_service_s: when `kube-system/kube-dns` got its address
-- column slow_request_count: its slow requests; NULL if it could not log traces
-- column stall_count: its stalls; NULL likewise
-- column webhook_failure_count: its failed webhook calls
-- column error_count: its error and fatal events
-- column job: its job
-- column build: the CI's id for its build
-- column result: that build's result
-- column url: where that build is in the CI
-- column cohort: its cohort
-- caveat: Logs differ in length, so compare counts with `slow_rate`, not here.
-- A cluster's first run has the milestones of them all.
WITH shown_milestones AS (
    SELECT
        run_id,
        milestone,
        ts
    FROM stored_run_milestones
    UNION ALL
    SELECT
        run_id,
        milestone,
        ts
    FROM stored_milestones
    WHERE seq IS NULL
),

reached AS (
    SELECT
        run_id,
        min(ts) FILTER (milestone = 'serving') AS serving_at,
        min(ts) FILTER (milestone = 'priority_classes') AS priority_classes_at,
        min(ts) FILTER (milestone = 'service:default/kubernetes') AS kubernetes_service_at,
        min(ts) FILTER (milestone = 'service:kube-system/kube-dns') AS dns_service_at
    FROM shown_milestones
    WHERE
        milestone IN (
            'serving', 'priority_classes',
            'service:default/kubernetes', 'service:kube-system/kube-dns'
        )
    GROUP BY run_id
),

failed AS (
    SELECT
        run_id,
        count(*) AS call_count
    FROM webhook_failures
    GROUP BY run_id
),

errors AS (
    SELECT
        run_id,
        count(*) AS error_count
    FROM events
    WHERE severity IN ('error', 'fatal')
    GROUP BY run_id
)

SELECT
    runs.run_id,
    runs.run_name,
    runs.version,
    runs.host,
    runs.started_at,
    runs.start_kind,
    runs.end_kind,
    _elapsed_s(runs.started_at, runs.ended_at) AS logged_s,
    _elapsed_s(runs.started_at, reached.serving_at) AS serving_s,
    _elapsed_s(runs.started_at, reached.priority_classes_at) AS priority_classes_s,
    _elapsed_s(runs.started_at, reached.kubernetes_service_at) AS kubernetes_service_s,
    _elapsed_s(runs.started_at, reached.dns_service_at) AS dns_service_s,
    if(runs.traces_logged, coalesce(slow.request_count, 0), NULL) AS slow_request_count,
    if(runs.traces_logged, coalesce(slow.stall_count, 0), NULL) AS stall_count,
    coalesce(failed.call_count, 0) AS webhook_failure_count,
    coalesce(errors.error_count, 0) AS error_count,
    runs.job,
    runs.labels['build'] AS build,
    coalesce(builds.result, _label(runs, 'result')) AS result,
    builds.url,
    runs.cohort
FROM runs
LEFT JOIN stored_builds AS builds ON runs.build_id = builds.build_id
LEFT JOIN reached ON runs.run_id = reached.run_id
LEFT JOIN failed ON runs.run_id = failed.run_id
LEFT JOIN errors ON runs.run_id = errors.run_id
LEFT JOIN _slow_counts AS slow ON runs.run_id = slow.run_id
ORDER BY runs.started_at, runs.run_id

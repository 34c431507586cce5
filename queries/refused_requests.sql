-- question: What was refused again and again, less what every healthy start has?
-- row: one user's verb on one resource that was refused with one status, in a cohort
-- param times INTEGER = 3: how often one cluster must have refused it
-- column user_name: who asked
-- column verb: the API's verb
-- column resource: the resource, or the path if it has none
-- column status: 400, 401, 403 or 422; or another, from a webhook
-- column reason: as in `requests`
-- column refused_by: the webhook or policy, if it was one
-- column request_count: the refusals
-- column cluster_count: the clusters that have them; a log with no cluster counts as one
-- column client_name: the client of the latest
-- column url: its path
-- column received_at: its time
-- column cluster_id: its cluster
-- column path: its file
-- column line_number: its line
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: Kubernetes' own components are refused until the server has made their roles. That is
--   left out, up to 5 s after it made the last. So are 404, 409 and 429.
WITH roles_made AS (
    SELECT
        log_id,
        max(received_at) AS made_at
    FROM requests
    WHERE user_name = 'system:apiserver' AND verb = 'create' AND ends_with(resource, 'rolebindings')
    GROUP BY log_id
),

refusals AS (
    SELECT
        _cohort_job(logs.job) AS job,
        logs.cohort,
        requests.user_name,
        requests.verb,
        coalesce(requests.resource, requests.url) AS resource,
        requests.status,
        requests.reason,
        requests.refused_by,
        coalesce(logs.cluster_id, logs.log_id) AS place,
        count(*) AS request_count,
        max({
            'received_at': requests.received_at, 'source_id': requests.source_id,
            'line_number': requests.line_number, 'client_name': requests.client_name,
            'url': requests.url, 'cluster_id': logs.cluster_id
        }) AS latest
    FROM requests
    INNER JOIN component_logs AS logs ON requests.log_id = logs.log_id
    LEFT JOIN roles_made ON requests.log_id = roles_made.log_id
    WHERE
        (requests.status IN (400, 401, 403, 422) OR requests.refused_by IS NOT NULL)
        AND (
            requests.status = 403 AND starts_with(requests.user_name, 'system:')
            -- A policy can leave the server's own requests out.
            AND requests.received_at < coalesce(
                roles_made.made_at + INTERVAL 5 SECOND, logs.started_at + INTERVAL 30 SECOND
            )
        ) IS NOT TRUE
    GROUP BY ALL
    HAVING count(*) >= $times
),

totals AS (
    SELECT
        * EXCLUDE (place, request_count, latest),
        sum(request_count)::BIGINT AS request_count,
        count(*) AS cluster_count,
        max(latest) AS latest
    FROM refusals
    GROUP BY ALL
)

SELECT
    totals.* EXCLUDE (job, cohort, latest),
    totals.latest['client_name'] AS client_name,
    totals.latest['url'] AS url,
    totals.latest['received_at'] AS received_at,
    totals.latest['cluster_id'] AS cluster_id,
    stored_sources.path,
    totals.latest['line_number'] AS line_number,
    totals.job,
    totals.cohort
FROM totals
INNER JOIN stored_sources ON totals.latest['source_id'] = stored_sources.source_id
ORDER BY totals.cohort ASC, totals.request_count DESC, totals.latest DESC

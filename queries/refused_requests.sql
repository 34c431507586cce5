-- question: What was refused again and again, less what every healthy start has?
-- row: one user's verb on one resource that was refused with one status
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
-- caveat: Kubernetes' own components are refused until the server has made their roles. That is
--   left out, up to 5 s after it made the last. So are 404, 409 and 429.
-- uses: _logs, requests, stored_sources, _split
-- pools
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
        _split(_logs.cohort) AS split,
        requests.user_name,
        requests.verb,
        coalesce(requests.resource, requests.url) AS resource,
        requests.status,
        requests.reason,
        requests.refused_by,
        coalesce(_logs.cluster_id, _logs.log_id) AS place,
        count(*) AS request_count,
        max({
            'received_at': requests.received_at, 'source_id': requests.source_id,
            'line_number': requests.line_number, 'client_name': requests.client_name,
            'url': requests.url, 'cluster_id': _logs.cluster_id
        }) AS latest
    FROM requests
    INNER JOIN _logs ON requests.log_id = _logs.log_id
    LEFT JOIN roles_made ON requests.log_id = roles_made.log_id
    WHERE
        (requests.status IN (400, 401, 403, 422) OR requests.refused_by IS NOT NULL)
        AND (
            requests.status = 403 AND starts_with(requests.user_name, 'system:')
            -- A policy can leave the server's own requests out.
            AND requests.received_at < coalesce(
                roles_made.made_at + INTERVAL 5 SECOND, _logs.started_at + INTERVAL 30 SECOND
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
    totals.* EXCLUDE (split, latest), -- noqa: RF02
    totals.latest['client_name'] AS client_name,
    totals.latest['url'] AS url,
    totals.latest['received_at'] AS received_at,
    totals.latest['cluster_id'] AS cluster_id,
    stored_sources.path,
    totals.latest['line_number'] AS line_number,
    totals.split AS cohort
FROM totals
INNER JOIN stored_sources ON totals.latest['source_id'] = stored_sources.source_id
ORDER BY totals.split ASC, totals.request_count DESC, totals.latest DESC

-- row: one failed call of an admission webhook, however many lines it printed
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column webhook: the webhook's name
-- column outcome: `failed_open` (the request went on) or `failed_closed` (it was refused)
-- column cause: `service not found`, `no endpoints`, `connection refused`, `timeout`, `tls`,
--   `unreachable`, `server error` or `other`
-- column namespace: the namespace of its Service; NULL for a webhook that is called by URL
-- column service: the name of that Service
-- uses: _runs, stored_failures
WITH calls AS (
    SELECT
        stored.*,
        -- A Service is called as `<service>.<namespace>.svc`.
        split_part(split_part(stored.message, 'https://', 2), ':', 1) AS host,
        split_part(host, '.', 3) = 'svc' AS is_service
    FROM stored_failures AS stored
    SEMI JOIN _runs AS runs ON stored.run_id = runs.run_id
    WHERE list_contains(getvariable('failed_call_kinds'), stored.kind) AND stored.ts IS NOT NULL
)

SELECT
    run_id,
    seq,
    ts,
    subject AS webhook,
    if(kind = 'webhook_failed_open', 'failed_open', 'failed_closed') AS outcome,
    CASE
        WHEN message LIKE '%: service "%" not found%' THEN 'service not found'
        WHEN contains(message, 'connection refused') THEN 'connection refused'
        WHEN contains(message, 'no endpoints available') THEN 'no endpoints'
        WHEN regexp_matches(message, 'deadline exceeded|i/o timeout|Timeout exceeded')
            THEN 'timeout'
        WHEN regexp_matches(message, ' (x509|tls): |TLS handshake') THEN 'tls'
        WHEN regexp_matches(message, 'no route to|no such host|unreachable') THEN 'unreachable'
        WHEN regexp_matches(message, 'error on the server|: the server ') THEN 'server error'
        ELSE 'other'
    END AS cause,
    if(is_service, split_part(host, '.', 2), NULL) AS namespace,
    if(is_service, split_part(host, '.', 1), NULL) AS service
FROM calls

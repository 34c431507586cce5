-- row: one failed call, against the nearest time that its Service got an address in that run
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column webhook: the webhook's name
-- column outcome: `failed_open` or `failed_closed`
-- column cause: why it failed
-- column service: `<namespace>/<name>`
-- column offset_s: seconds after the address was given; negative before; NULL if none was
-- uses: allocations, webhook_failures, _elapsed_s
-- cached
WITH failures AS MATERIALIZED (
    SELECT * FROM webhook_failures
),

given AS MATERIALIZED (
    SELECT
        allocations.run_id,
        allocations.namespace,
        allocations.service,
        allocations.ts
    FROM allocations
    SEMI JOIN failures
        ON
            allocations.run_id = failures.run_id
            AND allocations.namespace = failures.namespace
            AND allocations.service = failures.service
),

both_kinds AS (
    SELECT * FROM failures
    UNION ALL BY NAME
    SELECT
        *,
        ts AS given_at
    FROM given
),

offsets AS (
    SELECT
        *,
        _elapsed_s(max(given_at) OVER (own ORDER BY ts), ts) AS since_s,
        _elapsed_s(ts, min(given_at) OVER (own ORDER BY ts DESC)) AS until_s
    FROM both_kinds
    WINDOW own AS (PARTITION BY run_id, namespace, service)
    QUALIFY seq IS NOT NULL
)

SELECT
    run_id,
    seq,
    ts,
    webhook,
    outcome,
    cause,
    namespace || '/' || service AS service,
    if(since_s IS NULL OR until_s < since_s, -until_s, since_s) AS offset_s
FROM offsets

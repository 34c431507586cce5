-- row: one failed call, against the nearest time that its Service got an address in that run
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column webhook: the webhook's name
-- column outcome: `failed_open` or `failed_closed`
-- column cause: why it failed
-- column service: `<namespace>/<name>`
-- column offset_s: seconds after the address was given; negative before; NULL if none was
-- cached
WITH failures AS MATERIALIZED (
    SELECT * FROM webhook_failures
),

given AS MATERIALIZED (
    SELECT
        allocations.run_id,
        allocations.namespace,
        allocations.service,
        list(epoch_us(allocations.ts)) AS times
    FROM allocations
    SEMI JOIN failures
        ON
            allocations.run_id = failures.run_id
            AND allocations.namespace = failures.namespace
            AND allocations.service = failures.service
    GROUP BY allocations.run_id, allocations.namespace, allocations.service
),

offsets AS (
    SELECT
        failures.*,
        given.times,
        epoch_us(failures.ts) AS failed_us
    FROM failures
    LEFT JOIN given
        ON
            failures.run_id = given.run_id
            AND failures.namespace = given.namespace
            AND failures.service = given.service
)

SELECT
    run_id,
    seq,
    ts,
    webhook,
    outcome,
    cause,
    namespace || '/' || service AS service,
    -- Pairs sort by distance. On a tie, the address that was given before the call comes first.
    (failed_us - list_min(list_transform(times, LAMBDA us: [abs(failed_us - us), us]))[2]) / 1e6
        AS offset_s
FROM offsets

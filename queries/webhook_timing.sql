-- question: How long before or after its Service got an address does each webhook fail?
-- row: one webhook, cause and offset
-- column webhook: its name
-- column cause: why the calls failed
-- column offset_s: seconds after the address, to two digits; negative before
-- column failure_count: how many calls
-- caveat: Failures in a run that gave the Service no address are not here, but in `webhooks`.
-- uses: _runs, webhook_offsets, _split
-- pools
WITH rounded AS (
    SELECT
        calls.webhook,
        calls.cause,
        round(calls.offset_s, 1 - floor(log10(greatest(abs(calls.offset_s), 0.01)))::INTEGER)
            AS offset_s,
        _split(_runs.cohort) AS cohort
    FROM webhook_offsets AS calls
    INNER JOIN _runs ON calls.run_id = _runs.run_id
    WHERE calls.offset_s IS NOT NULL
)

SELECT
    webhook,
    cause,
    offset_s,
    count(*) AS failure_count,
    cohort
FROM rounded
GROUP BY cohort, webhook, cause, offset_s
ORDER BY cohort, webhook, offset_s, cause

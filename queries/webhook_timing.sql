-- question: How long before or after its Service got an address does each webhook fail?
-- row: one webhook, cause and offset
-- column webhook: its name
-- column cause: why the calls failed
-- column offset_s: seconds after the address, to two digits; negative before
-- column failure_count: how many calls
-- caveat: Failures in a run that gave the Service no address are not here, but in `webhooks`.
-- uses: webhook_offsets
WITH rounded AS (
    SELECT
        webhook,
        cause,
        round(offset_s, 1 - floor(log10(greatest(abs(offset_s), 0.01)))::INTEGER) AS offset_s
    FROM webhook_offsets
    WHERE offset_s IS NOT NULL
)

SELECT
    webhook,
    cause,
    offset_s,
    count(*) AS failure_count
FROM rounded
GROUP BY webhook, cause, offset_s
ORDER BY webhook, offset_s, cause

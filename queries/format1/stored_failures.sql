-- row: a row of the index `_failures`, found in the events of a store that has no such index
SELECT
    run_id,
    seq,
    ts,
    severity,
    message,
    kind,
    subject,
    template
FROM stored_events
WHERE
    severity = 'fatal'
    OR kind IN ('panic', 'command_failed', 'hook_failed')
    OR kind IN ('webhook_failed_open', 'webhook_failed_closed')

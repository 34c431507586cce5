-- row: a row of the index `_failures`, found in the events of a store of format 1. The kinds are
--   those of the release that wrote such events, and do not follow later rules.
-- uses: stored_events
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

-- row: a warning or error, unless healthy starts print it or it repeats a failed webhook call
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column severity: its severity
-- column kind: its kind
-- column template: its template
-- column source_id: its file
-- column line_number: its line
SELECT
    run_id,
    seq,
    ts,
    if(severity = 'info', 'warning', severity) AS severity,
    kind,
    template,
    source_id,
    line_number
FROM events
WHERE
    kind NOT IN (
        'api_skipped', 'endpoints_reset', 'namespace_awaited', 'startup_notice', 'webhook_error',
        'no_old_endpoints'
    )
    AND (kind != 'connection_failed' OR subject IS NULL)
    -- JSON logs print warnings and fatal errors as plain information.
    AND (
        severity != 'info'
        OR kind IN ('webhook_failed_open', 'webhook_failed_closed', 'webhook_rejected')
        OR kind IN ('command_failed', 'hook_failed')
    )
    AND template IS NOT NULL

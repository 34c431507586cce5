-- row: a warning or error, unless healthy starts print it or it repeats a failed webhook call
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column severity: its severity
-- column kind: its kind
-- column template: its template
-- column source_id: its file
-- column line_number: its line
-- uses: events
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
    NOT list_contains(getvariable('noise_kinds'), kind)
    AND (kind != 'connection_failed' OR subject IS NULL)
    -- JSON logs print warnings and fatal errors as plain information.
    AND (
        severity != 'info'
        OR list_contains(getvariable('failed_call_kinds'), kind)
        OR kind = 'webhook_rejected'
        -- A panic that is mere information was glued to another record, whose template it has.
        OR (list_contains(getvariable('fatal_kinds'), kind) AND kind != 'panic')
    )
    AND template IS NOT NULL

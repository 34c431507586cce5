-- row: a run that ended fatally
-- column run_id: the run
-- column seq: its first fatal event
-- column template: what that says
-- uses: stored_failures
SELECT
    run_id,
    min(seq) AS seq,
    coalesce(arg_min(template, seq), 'an empty fatal record') AS template
FROM stored_failures
WHERE severity = 'fatal' OR list_contains(getvariable('fatal_kinds'), kind)
GROUP BY run_id

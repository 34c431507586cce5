-- row: a row of the index `_endpoints`, found in the events of a store of an older format
-- uses: stored_events
SELECT
    run_id,
    seq,
    ts,
    subject AS addresses
FROM stored_events
WHERE kind = 'endpoints_reset' AND ts IS NOT NULL AND subject IS NOT NULL

-- question: Which inputs were skipped or failed, and why?
-- row: one input that failed, was skipped though its path suggests an API server, or was read
--   with something amiss. It is about the whole fleet, since such a file shows no job
-- column path: the file, folder or address
-- column status: `failed`, `skipped`, or `ok` for one that was read
-- column reason: why, or what is amiss
-- column bytes: its size
-- column bad_byte_count: invalid bytes that were replaced
-- column ingested_at: when this was found
SELECT
    path,
    status,
    coalesce(reason, 'invalid bytes are replaced') AS reason,
    bytes,
    bad_byte_count,
    ingested_at
FROM sources
WHERE reason IS NOT NULL OR bad_byte_count > 0
UNION ALL BY NAME
SELECT
    unread.path,
    'failed' AS status,
    unread.reason,
    unread.failed_at AS ingested_at
FROM stored_unread AS unread
WHERE unread.failed_at > getvariable('recent_from') AND NOT unread.is_source
ORDER BY status, path, ingested_at, reason

-- row: a chosen cluster in whose logs a rotated file is missing
-- column run_id: the cluster
-- column whole_s: for how long from its start nothing is missing
-- column hidden_s: a milestone that usually comes up to then may be in what is missing
-- uses: _members, _runs, stored_events, stored_sources, _elapsed_s
-- cached
WITH after_gaps AS MATERIALIZED (
    SELECT
        source_id,
        unnest(run_ids) AS run_id
    FROM stored_sources
    WHERE contains(reason, getvariable('gap_note'))
),

files AS (
    SELECT
        stored.run_id,
        stored.source_id,
        min(stored.ts) AS to_ts,
        lag(max(stored.ts)) OVER (PARTITION BY stored.run_id ORDER BY min(stored.seq)) AS from_ts
    FROM stored_events AS stored
    SEMI JOIN after_gaps ON stored.run_id = after_gaps.run_id
    GROUP BY stored.run_id, stored.source_id
),

-- A run that ends before the gap merely stops, as any log can.
holes AS (
    SELECT files.*
    FROM files
    SEMI JOIN after_gaps
        ON files.run_id = after_gaps.run_id AND files.source_id = after_gaps.source_id
    WHERE files.from_ts IS NOT NULL
)

SELECT
    _runs.run_id,
    _elapsed_s(_runs.started_at, min(holes.from_ts)) AS whole_s,
    1.25 * _elapsed_s(_runs.started_at, max(holes.to_ts)) AS hidden_s
FROM holes
INNER JOIN _members ON holes.run_id = _members.run_id
INNER JOIN _runs ON _members.cluster_id = _runs.run_id
GROUP BY _runs.run_id, _runs.started_at

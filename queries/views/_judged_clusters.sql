-- row: a cluster that counts in `check`, with the columns of `_clusters`. Of the builds that
--   tested one change only the last counts, however often the change was pushed.
-- column is_cut_short: whether its build was aborted or still runs: its log can stop anywhere
-- uses: _builds, _clusters
-- cached
SELECT
    _clusters.*,
    -- A build can call `gate` before it has ended.
    coalesce(_builds.is_cut_short, FALSE) AND NOT _clusters.is_gated AS is_cut_short
FROM _clusters
LEFT JOIN _builds ON _clusters.build_id = _builds.build_id
QUALIFY
    _clusters.change IS NULL
    OR coalesce(_clusters.build_id, _clusters.run_id)
    = first(coalesce(_clusters.build_id, _clusters.run_id)) OVER (
        PARTITION BY _clusters.cohort, _clusters.job, _clusters.change
        ORDER BY _clusters.started_at DESC, _clusters.run_id ASC
    )

-- row: a cluster that counts in `check`, with the columns of `_clusters`. Of the builds that
--   tested one change only the last counts, however often the change was pushed.
-- column is_cut_short: whether its log can lack anything: its build was aborted or still runs, or a
--   rotated file is missing
-- column whole_s: for how long it logged with nothing missing
-- uses: _builds, _clusters, _holes
-- cached
SELECT
    _clusters.*,
    -- A build can call `gate` before it has ended.
    (coalesce(_builds.is_cut_short, FALSE) AND NOT _clusters.is_gated) OR _holes.run_id IS NOT NULL
        AS is_cut_short,
    coalesce(_holes.whole_s, _clusters.logged_s) AS whole_s
FROM _clusters
LEFT JOIN _builds ON _clusters.build_id = _builds.build_id
LEFT JOIN _holes ON _clusters.run_id = _holes.run_id
QUALIFY
    _clusters.change IS NULL
    OR coalesce(_clusters.build_id, _clusters.run_id)
    = first(coalesce(_clusters.build_id, _clusters.run_id)) OVER (
        PARTITION BY _clusters.cohort, _clusters.job, _clusters.change
        ORDER BY _clusters.started_at DESC, _clusters.run_id ASC
    )

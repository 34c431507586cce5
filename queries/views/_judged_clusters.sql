-- row: a cluster that counts in `check`, with the columns of `_clusters`. Of the clusters that
--   tested one change only the last counts, however often the change was pushed.
-- uses: _clusters
-- cached
SELECT *
FROM _clusters
QUALIFY change IS NULL OR row_number() OVER (
    PARTITION BY cohort, job, change ORDER BY started_at DESC, run_id ASC
) = 1

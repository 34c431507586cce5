-- row: a chosen cluster that counts in milestone statistics, with the columns of `_clusters`
-- uses: _clusters
SELECT * FROM _clusters
WHERE is_bootstrap AND is_chosen

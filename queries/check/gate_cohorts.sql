-- row: a cohort that `gate` could hold its runs to
-- column cohort: the cohort, or ''
-- column label_values: its value for each label that makes cohorts
-- column cluster_count: the bootstraps in its history
-- column newest_at: when its newest run started
-- uses: _clusters, _runs, _label
SELECT
    _runs.cohort,
    first(list_transform(
        getvariable('cohort_labels'), LAMBDA name: _label(_runs, name) -- noqa: RF02
    )) AS label_values,
    count(*) AS cluster_count,
    max(_runs.started_at) AS newest_at
FROM _runs
INNER JOIN _clusters ON _runs.run_id = _clusters.run_id
WHERE _clusters.is_bootstrap AND _runs.is_in_history AND NOT _runs.is_gated
GROUP BY _runs.cohort
ORDER BY _runs.cohort

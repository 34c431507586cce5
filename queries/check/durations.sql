-- row: one cluster's passage through a phase of its cohort's baseline; the chain's phases first.
--   A phase that no cluster passed through has one row, with no cluster.
-- column cohort: the cohort, or ''
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column is_side: whether it is beside the chain
-- column id: the cluster
-- column duration_s: how long it took
-- column elapsed_s: when it ended
-- column run_id: the run that logged its end
-- column seq: that event
-- uses: _judged_clusters, _chains_of, _phases_of
WITH compared AS MATERIALIZED (
    SELECT * FROM _judged_clusters
    WHERE is_bootstrap AND is_in_history
),

baseline AS ( -- noqa: ST03
    SELECT * FROM compared
    WHERE cohort_period = 'baseline'
),

baseline_chains AS MATERIALIZED (
    SELECT * FROM _chains_of('baseline')
)

SELECT
    chains.cohort,
    chains.from_milestone,
    chains.to_milestone,
    chains.is_side,
    passages.run_id AS id,
    passages.duration_s,
    passages.elapsed_s,
    passages.logged_by_run_id AS run_id,
    passages.logged_by_seq AS seq
FROM _phases_of('compared', 'baseline_chains') AS passages
RIGHT JOIN baseline_chains AS chains -- noqa: CV08
    ON passages.cohort = chains.cohort AND passages.to_milestone = chains.to_milestone
ORDER BY
    chains.cohort,
    chains.phase_number,
    median(passages.elapsed_s) FILTER (passages.cohort_period = 'baseline')
        OVER (PARTITION BY chains.cohort, chains.to_milestone),
    chains.to_milestone

-- row: one cluster's passage through a phase of the chain of all or, under --by, of its cohort
-- uses: _split_bootstraps, _chains_of, _phases_of
WITH split_chains AS MATERIALIZED ( -- noqa: ST03
    SELECT * FROM _chains_of('_split_bootstraps')
    WHERE NOT is_side
)

SELECT * FROM _phases_of('_split_bootstraps', 'split_chains')

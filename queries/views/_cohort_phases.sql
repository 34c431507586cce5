-- row: one cluster's passage through a phase of its cohort's own chain, or one beside it
-- uses: _bootstraps, _cohort_chains, _phases_of
SELECT * FROM _phases_of('_bootstraps', '_cohort_chains')

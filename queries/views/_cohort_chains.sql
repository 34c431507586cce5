-- row: a phase of one cohort's own chain, or one beside it
-- uses: _bootstraps, _chains_of
-- cached
SELECT * FROM _chains_of('_bootstraps')

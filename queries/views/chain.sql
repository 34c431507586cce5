-- row: a phase that the chosen runs share. From `start`, each ends at the next milestone that 80%
--   of bootstraps reach, after the one before in 95% of them, with medians at least 0.5 s apart; or
--   as `bootlake.toml` says
-- column phase_number: its place in the chain, from 1
-- column from_milestone: where it begins
-- column to_milestone: where it ends
-- uses: _split_bootstraps, _chains_of
SELECT * EXCLUDE (cohort, is_side) FROM _chains_of('_split_bootstraps')
WHERE NOT is_side

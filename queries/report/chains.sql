-- row: a phase of a cohort's chain over all its clusters, in order
-- column cohort: the cohort, or ''
-- column from_milestone: where it begins
-- column to_milestone: where it ends
-- uses: _cohort_chains
SELECT
    cohort,
    from_milestone,
    to_milestone
FROM _cohort_chains
WHERE NOT is_side
ORDER BY cohort, phase_number

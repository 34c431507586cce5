-- row: a build that has a chosen run, or that has no run and fits the choice itself
-- column run_count: its runs; 0 if it left no API server's log
-- column cohort: the builds that it is compared with
-- uses: _builds
SELECT * EXCLUDE (outcome, is_cut_short, period) REPLACE (nullif(cohort, '') AS cohort)
FROM _builds

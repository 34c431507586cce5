-- row: a row of `_bootstraps`, whose `cohort` is '' unless --by splits the query
-- uses: _bootstraps, _split
SELECT * REPLACE (_split(cohort) AS cohort)
FROM _bootstraps

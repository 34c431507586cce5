-- row: a cohort none of whose recent clusters reached the milestone that `done` names for it
-- column cohort: the cohort, or ''
-- column done: that milestone
-- uses: _arrivals, _bootstraps, _job_settings
WITH goals AS MATERIALIZED (
    SELECT
        _bootstraps.run_id,
        _bootstraps.cohort,
        coalesce(_job_settings.done, getvariable('done')) AS done
    FROM _bootstraps
    LEFT JOIN _job_settings ON _bootstraps.job = _job_settings.job
    WHERE _bootstraps.cohort_period = 'recent'
)

SELECT
    goals.cohort,
    min(goals.done) AS done
FROM _arrivals
RIGHT JOIN goals -- noqa: CV08
    ON _arrivals.run_id = goals.run_id AND _arrivals.milestone = goals.done
WHERE goals.done IS NOT NULL
GROUP BY goals.cohort
HAVING count(_arrivals.run_id) = 0

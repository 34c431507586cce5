-- row: a cluster that counts in milestone statistics, and its time from start to end
-- column run_id: the cluster
-- column done: the milestone that is its end: from `bootlake.toml`, else its chain's last
-- column total_s: when it reached that; NULL if it did not
-- uses: _arrivals, _bootstraps, _cohort_chains, _job_settings
-- cached
WITH chain_ends AS (
    SELECT
        cohort,
        arg_max(to_milestone, phase_number) AS milestone
    FROM _cohort_chains
    WHERE NOT is_side
    GROUP BY cohort
),

goals AS MATERIALIZED (
    SELECT
        _bootstraps.run_id,
        coalesce(_job_settings.done, getvariable('done'), chain_ends.milestone) AS done
    FROM _bootstraps
    LEFT JOIN _job_settings ON _bootstraps.job = _job_settings.job
    LEFT JOIN chain_ends ON _bootstraps.cohort = chain_ends.cohort
)

SELECT
    goals.run_id,
    goals.done,
    _arrivals.elapsed_s AS total_s
FROM _arrivals
RIGHT JOIN goals -- noqa: CV08
    ON _arrivals.run_id = goals.run_id AND _arrivals.milestone = goals.done

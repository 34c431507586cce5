-- row: the run that stands for a cluster in milestone statistics: the one that bootstrapped it, or
--   the first that tried to
-- column run_id: the run, and so the `cluster_id`
-- column run_name: its name
-- column started_at: when it started
-- column run_date: the date of that
-- column minor_version: its Kubernetes minor version
-- column end_kind: how it ended
-- column period: `recent`, `baseline` or NULL
-- column logged_s: from its first record to its latest
-- uses: _bootstraps, _runs, _elapsed_s
SELECT
    _runs.run_id,
    _runs.run_name,
    _runs.started_at,
    _runs.run_date,
    _runs.minor_version,
    _runs.end_kind,
    _runs.period,
    _elapsed_s(_runs.started_at, _runs.ended_at) AS logged_s
FROM _runs
SEMI JOIN _bootstraps ON _runs.run_id = _bootstraps.run_id

-- row: a run that counts in milestone statistics: no restart, further node or fragment
-- column run_id: the run
-- column run_name: its name
-- column started_at: when it started
-- column run_date: the date of that
-- column minor_version: its Kubernetes minor version
-- column end_kind: how it ended
-- column period: `recent`, `baseline` or NULL
-- column logged_s: from its first record to its latest
-- uses: runs, _elapsed_s
SELECT
    run_id,
    run_name,
    started_at,
    run_date,
    minor_version,
    end_kind,
    period,
    _elapsed_s(started_at, ended_at) AS logged_s
FROM runs
WHERE start_kind IN ('bootstrap', 'unknown')

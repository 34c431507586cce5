-- row: a cluster whose bootstrap, or else whose first run, is chosen
-- column run_id: that run, which is the cluster's id
-- column build_id: its build
-- column cohort: its cohort, or ''
-- column job: its job
-- column change: the change that it tested, if it is of a presubmit build that is not at the gate
-- column started_at: when that run started
-- column run_date: the date of that
-- column minor_version: that run's minor version
-- column period: that run's period among all runs
-- column cohort_period: its period in its cohort
-- column is_in_history: whether it is recent, or no older than `check` looks back
-- column is_gated: whether `gate` judges it
-- column is_chosen: false if it is here only to be shown
-- column run_count: its runs
-- column node_count: its nodes that got as far as the priority classes
-- column restart_count: its servers, less the first of each node
-- column failed_start_count: its failed starts
-- column logged_s: from its start to the latest record of any of its runs
-- column is_fatal: whether the last of its servers ended fatally
-- column is_bootstrap: whether it counts in milestone statistics: its logs show it being made
-- uses: _members, _runs, _elapsed_s
-- cached
WITH totals AS (
    SELECT
        cluster_id,
        count(*) AS run_count,
        count(DISTINCT node) FILTER (start_kind IN ('bootstrap', 'existing')) AS node_count,
        count(*) FILTER (is_server) - count(DISTINCT node) FILTER (is_server) AS restart_count,
        count(*) FILTER (is_failed_start) AS failed_start_count,
        max(ended_at) AS ended_at,
        arg_max(end_kind, (is_server, ended_at, run_id)) = 'fatal' AS is_fatal,
        bool_or(start_kind = 'existing') AS was_found
    FROM _members
    GROUP BY cluster_id
)

SELECT
    _runs.run_id,
    _runs.build_id,
    _runs.cohort,
    _runs.labels['job'] AS job,
    if(
        _runs.labels['build_type'] = 'presubmit' AND NOT _runs.is_gated,
        _runs.labels['change'],
        NULL
    ) AS change,
    _runs.started_at,
    _runs.run_date,
    _runs.minor_version,
    _runs.period,
    _runs.cohort_period,
    _runs.is_in_history,
    _runs.is_gated,
    _runs.is_chosen,
    totals.run_count,
    totals.node_count,
    totals.restart_count,
    totals.failed_start_count,
    _elapsed_s(_runs.started_at, totals.ended_at) AS logged_s,
    totals.is_fatal,
    _runs.start_kind = 'bootstrap' OR (_runs.start_kind = 'unknown' AND NOT totals.was_found)
        AS is_bootstrap
FROM _runs
INNER JOIN totals ON _runs.run_id = totals.cluster_id

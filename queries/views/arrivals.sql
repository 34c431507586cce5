-- row: a milestone of a cluster, with what statistics need to know of its bootstrap
-- column run_id: the run of `bootstraps`
-- column milestone: its name
-- column seq: the event that shows it; NULL if another server of the cluster logged it first
-- column elapsed_s: seconds from the start of the run
-- column run_date: the date of the run
-- column period: the run's period
-- column minor_version: its minor version
-- column logged_s: from its first record to its latest
-- column is_fatal: whether it ended fatally
-- column logged_by_run_id: the run that logged it first
-- column logged_by_seq: its event in that run
-- uses: _arrivals, bootstraps
SELECT
    _arrivals.run_id,
    _arrivals.milestone,
    if(_arrivals.logged_by_run_id = _arrivals.run_id, _arrivals.logged_by_seq, NULL) AS seq,
    _arrivals.elapsed_s,
    bootstraps.run_date,
    bootstraps.period,
    bootstraps.minor_version,
    bootstraps.logged_s,
    bootstraps.end_kind = 'fatal' AS is_fatal,
    _arrivals.logged_by_run_id,
    _arrivals.logged_by_seq
FROM _arrivals
INNER JOIN bootstraps ON _arrivals.run_id = bootstraps.run_id

-- row: a milestone of a bootstrap, with what statistics need to know of that run
-- column run_id: the run
-- column milestone: its name
-- column seq: the event that shows it
-- column elapsed_s: seconds from the start of the run
-- column run_date: the date of the run
-- column period: the run's period
-- column minor_version: its minor version
-- column logged_s: from its first record to its latest
-- column is_fatal: whether it ended fatally
-- uses: bootstraps, stored_milestones, _elapsed_s
SELECT
    stored.run_id,
    stored.milestone,
    stored.seq,
    _elapsed_s(bootstraps.started_at, stored.ts) AS elapsed_s,
    bootstraps.run_date,
    bootstraps.period,
    bootstraps.minor_version,
    bootstraps.logged_s,
    bootstraps.end_kind = 'fatal' AS is_fatal
FROM stored_milestones AS stored
INNER JOIN bootstraps ON stored.run_id = bootstraps.run_id

-- question: How many runs, of which versions and dates, and how did they start and end?
-- row: one version, kind of start and kind of end in a cohort
-- column version: the server's version; NULL for fragments
-- column start_kind: `bootstrap`, `existing`, `fragment` or `unknown`
-- column end_kind: `fatal`, `shutdown` or `unknown`
-- column run_count: how many runs
-- column first_date: the date of the earliest
-- column last_date: the date of the latest
-- column event_count: their events
-- column untraced_run_count: those whose slow requests would not show in the log
-- column guessed_year_run_count: those whose year rests on a file's modification time
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: An `unknown` end is a log that merely stops, as a healthy server's does.
SELECT
    version,
    start_kind,
    end_kind,
    count(*) AS run_count,
    min(run_date) AS first_date,
    max(run_date) AS last_date,
    sum(event_count)::BIGINT AS event_count,
    count(*) FILTER (traces_logged IS NOT TRUE) AS untraced_run_count,
    count(*) FILTER (year_from = 'mtime') AS guessed_year_run_count,
    _cohort_job(min(job)) AS job,
    cohort
FROM runs
GROUP BY cohort, minor_version, version, start_kind, end_kind
ORDER BY cohort, minor_version, version, start_kind, end_kind

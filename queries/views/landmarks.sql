-- row: an arrival other than `resource:`, which are many and come with the others
-- column run_id: the run
-- column milestone: its name
-- column seq: the event that shows it
-- column ts: the time of that event
-- column elapsed_s: seconds from the start of the run
-- column run_date: the date of the run
-- column period: the run's period
-- column minor_version: its minor version
-- column logged_s: from its first record to its latest
-- column is_fatal: whether it ended fatally
SELECT * FROM arrivals
WHERE milestone NOT LIKE 'resource:%'

-- question: Which Services get addresses, and is any address given twice in one run?
-- row: one Service in a cohort
-- column namespace: its namespace
-- column service: its name
-- column allocation_count: the addresses given to it
-- column run_count: in how many runs
-- column ip_count: how many different addresses those are
-- column given_twice_count: its allocations whose address was given more than once in that run
-- column given_twice_ips: up to five of those addresses
-- column job: the cohort's job
-- column cohort: the cohort
-- caveat: A deletion is not logged, so an address given twice may simply have been reused.
WITH repeated AS (
    SELECT
        run_id,
        ip
    FROM allocations
    GROUP BY run_id, ip
    HAVING count(*) > 1
)

SELECT
    allocations.namespace,
    allocations.service,
    count(*) AS allocation_count,
    count(DISTINCT allocations.run_id) AS run_count,
    count(DISTINCT allocations.ip) AS ip_count,
    count(repeated.ip) AS given_twice_count,
    nullif(array_to_string(min(DISTINCT repeated.ip, 5), ', '), '') AS given_twice_ips,
    _cohort_job(min(runs.job)) AS job,
    runs.cohort
FROM allocations
INNER JOIN runs ON allocations.run_id = runs.run_id
LEFT JOIN repeated ON allocations.run_id = repeated.run_id AND allocations.ip = repeated.ip
GROUP BY runs.cohort, allocations.namespace, allocations.service
ORDER BY runs.cohort, allocations.namespace, allocations.service

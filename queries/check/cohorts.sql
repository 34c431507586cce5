-- row: one value of a label
-- param by LABEL = version: the label
-- column label_value: the value; NULL for runs that have none
-- column recent_count: its recent runs
-- column is_nightly: whether it ran on the baseline's last day, and on most of its days
-- uses: runs, _label
WITH days AS (
    SELECT
        count(DISTINCT run_date) AS day_count,
        max(run_date) AS last_date
    FROM runs
    WHERE period = 'baseline'
)

SELECT
    _label(runs, $by) AS label_value, -- noqa: RF02
    count(*) FILTER (runs.period = 'recent') AS recent_count,
    2 * count(DISTINCT runs.run_date) FILTER (runs.period = 'baseline') > max(days.day_count)
    AND bool_or(runs.run_date = days.last_date) AS is_nightly
FROM runs
CROSS JOIN days
WHERE runs.period IS NOT NULL
GROUP BY label_value
ORDER BY label_value

-- row: a warning or error that one side prints and the other does not, or far less often
-- param a_ids VARCHAR[]: the runs of one side
-- param b_ids VARCHAR[]: those of the other
-- column subject: its template or, if that varies in generated names, its pattern
-- column a_count: how often the one side prints it
-- column b_count: how often the other does
-- uses: complaints, _gravity, _patterns_of
WITH printed AS MATERIALIZED (
    SELECT
        template,
        severity,
        '' AS cohort,
        list_contains($a_ids, run_id) AS is_a,
        list_contains($b_ids, run_id) AS is_b,
        is_b::INTEGER AS occasion
    FROM complaints
    WHERE is_a OR is_b
)

SELECT
    if(count(DISTINCT printed.template) = 1, min(printed.template), patterns.pattern) AS subject,
    count(*) FILTER (printed.is_a) AS a_count,
    count(*) FILTER (printed.is_b) AS b_count
FROM printed
INNER JOIN _patterns_of('printed') AS patterns ON printed.template = patterns.template
GROUP BY patterns.pattern
HAVING greatest(a_count, b_count) > 3 * least(a_count, b_count)
ORDER BY max(_gravity(printed.severity)) DESC, abs(a_count - b_count) DESC, subject ASC

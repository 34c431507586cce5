-- question: What do failed builds have that passed ones lack?
-- row: one sign that two or more failed builds of a cohort have, the most telling first
-- param max_p DOUBLE = 0.05: the highest `p_value` to list
-- column cohort: the builds that are compared
-- column sign: `message`, `missed`, `unobserved`, `no_log`, `host`, `version` or `label`
-- column subject: the template, milestone, host or version, or the label as `key=value`
-- column failed_count: failed builds that have it
-- column failed_total: failed builds that could have it. A sign in a log needs a build with a log.
-- column passed_count: passed builds that have it
-- column passed_total: passed builds that could have it
-- column p_value: from Fisher's exact test, not corrected for the number of signs
-- column build_id: the newest failed build that has it
-- column url: where that is in the CI
-- column job: the cohort's job
-- caveat: A sign need not be a cause, and among many signs some are chance. Only builds that passed
--   or failed are compared.
WITH compared AS MATERIALIZED (
    SELECT
        *,
        outcome = 'failed' AS is_failed
    FROM _builds
    WHERE counts AND is_shown
    QUALIFY bool_or(is_failed) OVER (PARTITION BY cohort)
),

own_runs AS MATERIALIZED (
    SELECT runs.*
    FROM runs
    SEMI JOIN compared ON runs.build_id = compared.build_id
),

signs AS (
    SELECT
        own_runs.build_id,
        'message' AS sign,
        complaints.template AS subject
    FROM complaints
    INNER JOIN own_runs ON complaints.run_id = own_runs.run_id
    UNION
    SELECT
        own_runs.build_id,
        if(gaps.is_missed, 'missed', 'unobserved') AS sign,
        gaps.milestone AS subject
    FROM gaps
    INNER JOIN own_runs ON gaps.run_id = own_runs.run_id
    UNION
    SELECT
        build_id,
        unnest(['host', 'version']) AS sign,
        unnest([host, version]) AS subject
    FROM own_runs
    UNION
    SELECT
        compared.build_id,
        'label' AS sign,
        pairs.entry['key'] || '=' || pairs.entry['value'] AS subject
    FROM compared, unnest(map_entries(compared.labels)) AS pairs (entry)
    WHERE pairs.entry['key'] != 'result'
    UNION
    SELECT
        build_id,
        'no_log' AS sign,
        'no API server log' AS subject
    FROM compared
    WHERE run_count = 0
),

totals AS (
    SELECT
        cohort,
        count(*) FILTER (is_failed) AS failed_count,
        count(*) FILTER (NOT is_failed) AS passed_count,
        count(*) FILTER (is_failed AND run_count > 0) AS failed_log_count,
        count(*) FILTER (NOT is_failed AND run_count > 0) AS passed_log_count
    FROM compared
    GROUP BY cohort
),

found AS MATERIALIZED (
    SELECT
        compared.cohort,
        _cohort_job(min(compared.job)) AS job,
        signs.sign,
        signs.subject,
        signs.sign IN ('label', 'no_log') AS needs_no_log,
        count(*) FILTER (compared.is_failed) AS failed_count,
        count(*) FILTER (NOT compared.is_failed) AS passed_count,
        max({ 'at': compared.started_at, 'build_id': compared.build_id, 'url': compared.url })
        FILTER (compared.is_failed) AS newest
    FROM signs
    INNER JOIN compared ON signs.build_id = compared.build_id
    WHERE signs.subject IS NOT NULL
    GROUP BY compared.cohort, signs.sign, signs.subject
    HAVING failed_count >= 2
),

tested AS (
    SELECT
        nullif(found.cohort, '') AS cohort,
        found.sign,
        found.subject,
        found.failed_count,
        if(found.needs_no_log, totals.failed_count, totals.failed_log_count) AS failed_total,
        found.passed_count,
        if(found.needs_no_log, totals.passed_count, totals.passed_log_count) AS passed_total,
        _fisher_p(found.failed_count, failed_total, found.passed_count, passed_total) AS p_value,
        found.newest['build_id'] AS build_id,
        found.newest['url'] AS url,
        found.job
    FROM found
    INNER JOIN totals ON found.cohort = totals.cohort
)

SELECT * FROM tested
WHERE p_value <= $max_p
ORDER BY p_value, cohort, sign, subject

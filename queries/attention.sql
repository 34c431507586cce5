-- question: Which runs should be opened first, and why?
-- row: one run. Recent runs come first; among them those of failed builds, then those with a reason
--   that few in their cohort have, then the gravest reason
-- param top INTEGER = 100: how many rows to list
-- limit: top
-- column run_id: the run
-- column run_name: its name
-- column period: `recent`, `baseline` or NULL, in its cohort
-- column reason: what sets it apart: `fatal`, `missed`, `lost_node`, `failed_closed`,
--   `slow_phase`, `long_request`, `silent` or `failed_build`
-- column detail: what happened, in words
-- column ts: the time of the evidence
-- column path: its file
-- column line_number: its line
-- column other_details: its further reasons, in words
-- column title: its job, build and node
-- column result: its build's result
-- column url: where that build is in the CI
-- column cohort: the runs that it was compared with
-- caveat: A `silent` run's log stops before a usual milestone: it hung, or was collected early.
-- uses: _clusters, _memberships, _reasons, _runs, located, stored_builds, _is_failure, _label,
--   _run_title
WITH placed AS MATERIALIZED (
    SELECT
        _reasons.*,
        _runs.cohort,
        _memberships.cluster_id,
        _memberships.started_at
    FROM _reasons
    INNER JOIN _runs ON _reasons.run_id = _runs.run_id
    INNER JOIN _memberships ON _reasons.run_id = _memberships.run_id
),

sizes AS (
    SELECT
        cohort,
        count(*) AS cluster_count
    FROM _clusters
    GROUP BY cohort
),

marked AS (
    SELECT
        placed.*,
        placed.reason != 'fatal' AND count(DISTINCT placed.cluster_id) OVER (
            PARTITION BY placed.cohort, placed.reason, placed.subject
        ) >= greatest(3, sizes.cluster_count / 5) AS is_common,
        -- One crash loop must not fill the list.
        placed.reason = 'fatal' AND row_number() OVER (
            PARTITION BY placed.cluster_id, placed.reason, placed.subject
            ORDER BY placed.started_at, placed.run_id
        ) > 1 AS is_repeat
    FROM placed
    LEFT JOIN sizes ON placed.cohort = sizes.cohort
),

leading_reasons AS (
    SELECT
        *,
        string_agg(if(reason = 'failed_build', NULL, detail), '; ')
            OVER (by_rank ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) AS other_details
    FROM marked
    WINDOW by_rank AS (PARTITION BY run_id ORDER BY is_common, gravity, -weight, seq)
    QUALIFY row_number() OVER by_rank = 1
),

listed AS MATERIALIZED ( -- noqa: ST03
    SELECT
        own.* REPLACE (own.logged_by_run_id AS run_id),
        own.run_id AS listed_run_id,
        _runs.run_name,
        _runs.cohort_period AS period,
        _run_title(_runs) AS title, -- noqa: RF02
        coalesce(builds.result, _label(_runs, 'result')) AS run_result, -- noqa: RF02
        builds.url,
        row_number() OVER (
            ORDER BY
                _runs.cohort_period IS DISTINCT FROM 'recent',
                own.is_repeat,
                NOT _is_failure(run_result),
                own.is_common,
                own.gravity,
                -own.weight,
                own.run_id
        ) AS place
    FROM leading_reasons AS own
    INNER JOIN _runs ON own.run_id = _runs.run_id
    LEFT JOIN stored_builds AS builds ON _runs.build_id = builds.build_id
    ORDER BY place
    LIMIT $top
)

SELECT
    listed_run_id AS run_id,
    run_name,
    period,
    reason,
    detail,
    event_ts AS ts,
    path,
    line_number,
    other_details,
    title,
    run_result AS result,
    url,
    nullif(cohort, '') AS cohort
FROM located('listed')
ORDER BY place

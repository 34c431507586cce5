-- question: Which builds failed, how far did each get, what ended it, and where is it in the CI?
-- row: one build that failed, the newest first
-- param top INTEGER = 1000: how many to list
-- limit: top
-- column build_id: the build
-- column job: its job
-- column build: the CI's id for it
-- column result: its result, which is `RETRY` for an attempt that Zuul retried
-- column started_at: when it started
-- column run_count: its runs
-- column last_milestone: the last landmark that its last cluster reached
-- column last_milestone_s: when, from the start of that cluster
-- column first_missed: the first usual milestone that one of its clusters lacks
-- column detail: what its logs show of the end: a fatal message, a lost milestone, or nothing
-- column url: where it is in the CI
-- column path: its folder
-- column title: its job and build, as people say them
-- column period: `recent`, `baseline` or NULL
-- column cohort: the builds that it is compared with
-- caveat: A build can fail for reasons that no API server sees, such as a test.
WITH failed AS MATERIALIZED (
    SELECT * FROM _builds
    WHERE outcome = 'failed' AND is_shown
    ORDER BY started_at DESC, build_id ASC
    LIMIT $top
),

own_clusters AS MATERIALIZED (
    SELECT
        _clusters.*,
        row_number() OVER (
            PARTITION BY _clusters.build_id
            ORDER BY _clusters.started_at DESC, _clusters.cluster_id ASC
        ) = 1 AS is_last
    FROM _clusters
    SEMI JOIN failed ON _clusters.build_id = failed.build_id
),

furthest AS (
    SELECT
        own_clusters.build_id,
        arg_max(milestones.milestone, (milestones.elapsed_s, milestones.logged_by_seq))
            AS milestone,
        max(milestones.elapsed_s) AS elapsed_s
    FROM milestones
    INNER JOIN own_clusters ON milestones.cluster_id = own_clusters.cluster_id
    WHERE own_clusters.is_last AND own_clusters.is_bootstrap AND _is_landmark(milestones.milestone)
    GROUP BY own_clusters.build_id
),

lacks AS (
    SELECT
        own_clusters.build_id,
        arg_min(gaps.milestone, (NOT gaps.is_missed, gaps.p50_s, gaps.milestone)) AS milestone,
        bool_or(gaps.is_missed) AS is_missed
    FROM gaps
    INNER JOIN own_clusters ON gaps.run_id = own_clusters.cluster_id
    GROUP BY own_clusters.build_id
),

deaths AS (
    SELECT
        build_id,
        arg_max(last_words, (ended_at, run_id)) AS last_words
    FROM _crashes
    GROUP BY build_id
),

unread AS (
    SELECT
        build_id,
        arg_min(reason, path) AS reason
    FROM _failed_inputs
    GROUP BY build_id
)

SELECT
    failed.build_id,
    failed.job,
    failed.build,
    failed.result,
    failed.started_at,
    failed.run_count,
    furthest.milestone AS last_milestone,
    furthest.elapsed_s AS last_milestone_s,
    lacks.milestone AS first_missed,
    if(failed.result = 'RETRY', 'an attempt that the CI retried: ', '') || CASE
        WHEN failed.run_count = 0 AND unread.reason IS NOT NULL
            THEN 'it has no API server log in the store, and an input failed: ' || unread.reason
        WHEN failed.run_count = 0 THEN 'it left no API server log'
        WHEN deaths.last_words IS NOT NULL THEN 'a server ended with: ' || deaths.last_words
        WHEN lacks.is_missed THEN 'never reached ' || lacks.milestone
        WHEN lacks.milestone IS NOT NULL THEN 'the log stops before ' || lacks.milestone
        ELSE 'no server died, and no expected milestone is missing'
    END || concat(
        '; the step "' || _failed_steps.title || '" failed', ': ' || _failed_steps.error
    ) AS detail,
    failed.url,
    failed.path,
    _build_title(failed.job, failed.build) AS title,
    failed.period,
    nullif(failed.cohort, '') AS cohort
FROM failed
LEFT JOIN furthest ON failed.build_id = furthest.build_id
LEFT JOIN lacks ON failed.build_id = lacks.build_id
LEFT JOIN deaths ON failed.build_id = deaths.build_id
LEFT JOIN _failed_steps ON failed.build_id = _failed_steps.build_id
LEFT JOIN unread ON failed.build_id = unread.build_id
ORDER BY failed.started_at DESC, failed.build_id ASC

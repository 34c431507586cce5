-- The rows from which `check/steps.py` finds the steps that got slower or failed.

-- row: the steps of one stage and title in a cohort's history, if they took `least_s` in
--   `least_count` builds
-- column subject: the title or, if an earlier stage has that too, the title and the stage
-- column places: the bootstraps of `_cases` in whose builds they ended well
-- column times: how long they took in each, together
-- column starts: when the first began in each, from the cluster's start; NULL if no file says
-- column from_s: the median of that
-- column to_s: when the last usually ends
CREATE MACRO _case_steps(least_s, least_count) AS TABLE
    WITH of_cases AS (
        SELECT
            _cases.cohort,
            _cases.place,
            _step_title(stored) AS title,
            stored.stage,
            fsum(stored.duration_s) AS seconds,
            sum(stored.retry_count) AS retry_count,
            min(stored.step) AS step,
            min(_elapsed_s(_cases.started_at, stored.started_at)) AS from_s,
            max(_elapsed_s(_cases.started_at, stored.started_at) + stored.duration_s) AS to_s
        FROM stored_steps AS stored
        INNER JOIN _cases ON stored.cluster_id = _cases.id AND _cases.is_bootstrap
        WHERE stored.is_innermost AND stored.kind IN ('task', 'step')
        GROUP BY _cases.cohort, _cases.place, title, stored.stage
        HAVING bool_and(stored.outcome IN ('passed', 'skipped', 'ignored')) AND seconds IS NOT NULL
    ),

    of_cohorts AS (
        SELECT
            cohort,
            title,
            stage,
            median(step) AS step,
            list(place) AS places,
            list(seconds) AS times,
            list(from_s) AS starts,
            median(from_s) AS from_s,
            median(to_s) AS to_s,
            max(retry_count) > 0 AS has_retries
        FROM of_cases
        GROUP BY cohort, title, stage
    )

    SELECT
        *,
        if(
            row_number() OVER (PARTITION BY cohort, title ORDER BY step, stage) = 1,
            title, format('{} ({})', title, coalesce(stage, 'no stage'))
        ) AS subject
    FROM of_cohorts
    QUALIFY list_reverse_sort(times)[least_count] >= least_s AND len(times) >= 3
    ORDER BY cohort, step, subject;

-- What the steps with this title went on in each of these clusters.
-- reads: history
CREATE MACRO _parts_of_step(title, cluster_ids) AS TABLE
    WITH parts AS MATERIALIZED (
        SELECT
            cluster_id,
            activity,
            _lasting(activity, subject) AS name,
            max(subject) AS subject,
            fsum(_elapsed_s(from_ts, to_ts)) AS seconds,
            arg_max(source_id, (to_ts - from_ts, from_ts)) AS source_id,
            arg_max(line_number, (to_ts - from_ts, from_ts)) AS line_number
        FROM stored_waits
        WHERE step = title AND list_contains(cluster_ids, cluster_id)
        GROUP BY cluster_id, activity, name
    )

    SELECT
        parts.*,
        stored_sources.path
    FROM stored_sources
    RIGHT JOIN parts ON stored_sources.source_id = parts.source_id
    ORDER BY parts.cluster_id, parts.activity, parts.name;

-- row: a build, with the step that made it fail: the first of the innermost that did, and one that
--   cleans up only if there is no other
CREATE VIEW _failed_steps AS
WITH failed AS MATERIALIZED (
    SELECT * FROM stored_steps
    WHERE outcome = 'failed' AND build_id IS NOT NULL
),

firsts AS MATERIALIZED (
    SELECT
        failed.*,
        _step_title(failed) AS title
    FROM failed
    ANTI JOIN failed AS inner_step
        ON failed.build_id = inner_step.build_id AND failed.step = inner_step.parent_step
    QUALIFY row_number() OVER (
        PARTITION BY failed.build_id
        ORDER BY
            failed.stage IN ('post-run', 'cleanup-run', 'cleanup', 'destroy') IS TRUE, failed.step
    ) = 1
)

SELECT
    firsts.build_id,
    firsts.title,
    firsts.error,
    stored_sources.path,
    firsts.line_number
FROM stored_sources
INNER JOIN firsts ON stored_sources.source_id = firsts.source_id;

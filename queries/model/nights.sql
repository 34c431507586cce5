-- What earlier nights mean for tonight: which runs came late, what `nightly` found last, and how
-- far back a fault that still stands began.

-- row: a cohort that `nightly` has judged before tonight, on the latest such night
CREATE VIEW _last_nights AS
SELECT
    cohort,
    max(night) AS night,
    arg_max(judged_to, night) AS judged_to
FROM stored_nights
WHERE night < getvariable('night') AND scope = getvariable('scope')
GROUP BY cohort;

-- row: a cohort that `nightly` has judged
-- column night_from: when tonight began for it. A night that is run again hours later keeps the
--   runs that it had, unless --recent asks for less than a day.
-- column last_to: when its last night ended
CREATE VIEW _night_spans AS
SELECT
    cohort,
    getvariable('recent_end') - getvariable('recent_from') AS span,
    least(
        getvariable('recent_from'),
        min(judged_to) FILTER (night = getvariable('night') AND span >= INTERVAL 1 DAY) - span
    ) AS night_from,
    max(judged_to) FILTER (night < getvariable('night')) AS last_to
FROM stored_nights
WHERE scope = getvariable('scope') AND len(getvariable('gated_cohorts')) = 0
GROUP BY cohort;

-- How `_seen` knows a run or a build. NULL if it is too old to be judged as late.
CREATE MACRO _state(id, ending, started_at) AS
if(started_at >= getvariable('recent_end') - INTERVAL 8 DAY, concat_ws(' ', id, ending), NULL);

-- row: the state of a run or a build that another night was the first to see
CREATE VIEW _seen_before AS
SELECT state FROM stored_seen
WHERE night != getvariable('night') AND night > getvariable('night') - 10;

-- The time by which a run or a build is judged. It is recent if no night has seen it, though its
-- own is over: it came late, or began in the minutes by which `nightly` was later than yesterday.
CREATE MACRO _judged_at(started_at, state, night_from, last_to) AS if(
    started_at >= night_from OR (
        state IS NOT NULL AND state NOT IN (FROM _seen_before)
        AND (started_at < last_to OR night_from < last_to + INTERVAL 12 HOUR)
    ),
    greatest(started_at, getvariable('recent_from')),
    started_at
);

-- The one row of this says when the newest run started, if no run is recent and tonight is the
-- store's first night. That holds all day once `nightly` has found it so.
CREATE MACRO _first_night(is_nightly) AS TABLE
    WITH nights AS (
        SELECT
            count(*) AS night_count,
            bool_and(ends_at_newest AND judged_at::date = getvariable('night')) AS are_of_today
        FROM stored_nights
    ),

    starts AS (
        SELECT started_at FROM stored_runs
        WHERE _is_chosen(stored_runs)
        UNION ALL
        SELECT started_at FROM stored_builds
        WHERE
            run_count = 0 AND _is_chosen({
                'started_at': started_at, 'labels': labels,
                'version': NULL, 'minor_version': NULL, 'host': NULL
            })
    )

    SELECT max(starts.started_at) AS newest_at
    FROM starts
    CROSS JOIN nights
    WHERE
        if(nights.night_count = 0, is_nightly, nights.are_of_today)
        -- An earlier release kept no nights.
        AND (SELECT count(DISTINCT stored_sources.ingested_at::date) FROM stored_sources) < 3
    HAVING
        newest_at < getvariable('recent_from') AND NOT EXISTS (
            SELECT 1 FROM stored_builds
            WHERE stored_builds.started_at >= getvariable('recent_from')
        );

-- row: a cohort that --where leaves, though it may be retired
CREATE VIEW _chosen_cohorts AS
SELECT cohort FROM _chosen_runs
UNION
SELECT cohort FROM _builds;

-- row: a finding of the last night on which its cohort was judged
CREATE VIEW _last_findings AS
SELECT past.* FROM stored_past_findings AS past
SEMI JOIN _last_nights ON past.cohort = _last_nights.cohort AND past.night = _last_nights.night
SEMI JOIN _chosen_cohorts ON past.cohort = _chosen_cohorts.cohort
WHERE past.scope = getvariable('scope')
ORDER BY past.cohort, past.since, past.finding_id;

-- row: a slowdown that was acknowledged for this reason, as it last was; the first comes first
CREATE VIEW _acknowledged_slowdowns AS
SELECT
    cohort,
    subject,
    acknowledged,
    baseline,
    recent
FROM stored_past_findings
WHERE finding = 'slower' AND acknowledged IS NOT NULL AND night < getvariable('night')
QUALIFY night = max(night) OVER (PARTITION BY finding_id, acknowledged)
ORDER BY night, finding_id;

-- row: a row of `_seen` that tonight adds, or moves to an earlier night
CREATE VIEW _newly_seen AS
WITH states AS (
    SELECT state FROM _chosen_runs
    UNION
    SELECT state FROM _builds
)

SELECT
    states.state,
    getvariable('night') AS night
FROM states
ANTI JOIN stored_seen
    ON states.state = stored_seen.state AND stored_seen.night <= getvariable('night')
WHERE states.state IS NOT NULL
ORDER BY states.state;

-- row: a row of `past_findings`, whatever --since says
CREATE VIEW _past_findings AS
SELECT * REPLACE (nullif(cohort, '') AS cohort) FROM stored_past_findings
WHERE
    night <= getvariable('night')
    AND (len(getvariable('conditions')) = 0 OR cohort IN (FROM _chosen_cohorts));

-- row: a job in which something broke long ago, and may still be broken
-- column since: its history goes back to this time, four weeks before the break
-- reads: store
-- This only has to suspect a break. `check/rises.py` proves it, or finds that it was fixed.
CREATE TABLE _long_histories AS
WITH long_cohorts AS (
    SELECT cohort FROM _chosen_runs
    GROUP BY cohort
    HAVING
        max(day_number) > getvariable('history_days')
        AND (bool_or(is_shown) OR len(getvariable('named_runs')) = 0)
),

-- A series is a cohort's clusters, or a job's builds of one branch and type.
cases AS MATERIALIZED (
    SELECT
        chosen.run_id,
        chosen.job,
        chosen.started_at,
        chosen.cohort AS series,
        chosen.day_number // 7 AS week,
        NOT stored_clusters.is_fatal AS went_well,
        TRUE AS has_log
    FROM _chosen_runs AS chosen
    SEMI JOIN long_cohorts ON chosen.cohort = long_cohorts.cohort
    INNER JOIN stored_clusters ON chosen.run_id = stored_clusters.cluster_id
    WHERE stored_clusters.is_bootstrap AND chosen.is_compared AND chosen.day_number IS NOT NULL
    UNION ALL BY NAME
    SELECT
        job,
        started_at,
        concat_ws(' ', 'builds', job, branch, build_type) AS series,
        dense_rank() OVER (PARTITION BY job, branch, build_type ORDER BY started_at::date DESC)
        // 7 AS week,
        outcome != 'failed' AS went_well,
        run_count > 0 OR outcome = 'failed' AS has_log
    FROM stored_builds
    WHERE outcome NOT IN ('aborted', 'running') AND started_at < getvariable('recent_to')
),

weeks AS MATERIALIZED (
    SELECT
        series,
        job,
        week,
        row_number() OVER () AS week_id,
        count(*) AS size,
        count(*) FILTER (went_well) AS well_count,
        count(*) FILTER (has_log) AS log_count,
        min(min(started_at)) OVER (
            PARTITION BY series, job ORDER BY week ROWS BETWEEN CURRENT ROW AND 4 FOLLOWING
        ) AS since
    FROM cases
    GROUP BY series, job, week
),

cluster_weeks AS (
    SELECT
        cases.run_id,
        weeks.week_id
    FROM cases
    INNER JOIN weeks
        ON
            cases.series = weeks.series AND cases.week = weeks.week
            AND cases.job IS NOT DISTINCT FROM weeks.job
    WHERE cases.run_id IS NOT NULL
),

budgets AS (
    SELECT unnest(getvariable('budgets'), recursive := TRUE)
),

overruns AS (
    SELECT
        cluster_weeks.week_id,
        count(DISTINCT cluster_weeks.run_id) AS over_count
    FROM stored_milestones AS own
    SEMI JOIN budgets ON own.milestone = budgets.milestone AND own.elapsed_s > budgets.limit_s
    INNER JOIN cluster_weeks ON own.cluster_id = cluster_weeks.run_id
    GROUP BY cluster_weeks.week_id
),

-- What is good is a milestone, or one of three things whose names begin with a space.
goods AS MATERIALIZED (
    SELECT
        cluster_weeks.week_id,
        stored_milestones.milestone AS good,
        count(*) AS good_count
    FROM stored_milestones
    INNER JOIN cluster_weeks ON stored_milestones.cluster_id = cluster_weeks.run_id
    GROUP BY ALL
    UNION ALL
    SELECT
        weeks.week_id,
        unnest([' went well', ' has a log', ' in time']) AS good,
        unnest([weeks.well_count, weeks.log_count, weeks.size - coalesce(overruns.over_count, 0)])
            AS good_count
    FROM weeks
    LEFT JOIN overruns ON weeks.week_id = overruns.week_id
),

common AS (
    SELECT
        weeks.series,
        goods.good
    FROM goods
    INNER JOIN weeks ON goods.week_id = weeks.week_id
    GROUP BY ALL
    HAVING sum(goods.good_count) >= 3 OR goods.good LIKE ' %'
),

-- The shares that were good from a week on, and in the two weeks before it.
cuts AS (
    SELECT
        weeks.series,
        weeks.job,
        weeks.since,
        common.good,
        sum(weeks.size) OVER later AS later_size,
        sum(weeks.size) OVER earlier AS earlier_size,
        sum(coalesce(goods.good_count, 0)) OVER later / later_size AS later_share,
        sum(coalesce(goods.good_count, 0)) OVER earlier / earlier_size AS earlier_share,
        (later_share * later_size + earlier_share * earlier_size) / (later_size + earlier_size)
            AS share,
        (earlier_share - later_share)
        / sqrt(greatest(share * (1 - share), 1e-9) * (1 / later_size + 1 / earlier_size)) AS score
    FROM weeks
    INNER JOIN common ON weeks.series = common.series
    LEFT JOIN goods ON weeks.week_id = goods.week_id AND common.good = goods.good
    WINDOW
        own AS (PARTITION BY weeks.series, weeks.job, common.good ORDER BY weeks.week),
        later AS (own ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW),
        earlier AS (own ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING)
),

breaks AS (
    SELECT
        job,
        arg_max(since, coalesce(score, 0)) AS since
    FROM cuts
    WHERE
        (score > 2.5 AND later_share < earlier_share - 0.05)
        OR (earlier_size IS NULL AND later_share = 0 AND good LIKE ' %')  -- it never was good
    GROUP BY series, job, good
)

SELECT
    coalesce(job, '') AS job,
    min(since) AS since
FROM breaks
GROUP BY ALL;

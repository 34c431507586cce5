-- Which runs, clusters, builds and logs a command reads, and their cohorts and periods.
--
-- --where and --until choose runs. Of those, --since says which are *shown*, and the *history* is
-- what they are compared with, whatever --since says. The tables here have both kinds. In them, a
-- cohort with no name is '', so that joins need not care for NULL.
--
-- Each `stored_` table is a folder of the store, such as `runs` or `_failures`. Of a large one, a
-- statement gets only the parts with shown rows, unless it `reads` the baseline, the history or
-- the store.

-- A label of a row of `runs`. Three of its columns choose and group runs as labels do.
CREATE MACRO _label(run, name) AS CASE name
    WHEN 'version' THEN run.version
    WHEN 'host' THEN run.host
    WHEN 'minor_version' THEN run.minor_version::varchar
    WHEN 'result' THEN upper(map_extract_value(run.labels, name))
    ELSE map_extract_value(run.labels, name)
END;

-- Whether a text fits a pattern in which `*` is any text.
CREATE MACRO _fits(text, pattern) AS
like_escape(text, replace(regexp_replace(pattern, '[!%_]', '!\0', 'g'), '*', '%'), '!');

-- The name that a job has now, if the settings give this one as `formerly`.
CREATE MACRO _job_now(job) AS
coalesce(getvariable('new_job_names')[list_position(getvariable('old_job_names'), job)], job);

-- The day on which a job's baseline begins anew, because of an `intended` change.
CREATE MACRO _intended_since(job) AS coalesce(
    list_max(list_transform(
        getvariable('intended'),
        LAMBDA change: if(
            change.since <= getvariable('night') AND _fits(coalesce(job, ''), change.job),
            change.since, NULL
        )
    )),
    DATE '0001-01-01'
);

-- Whether a run's `condition.label` is one of `condition.accepted`, in which `*` is any text.
CREATE MACRO _has_label(run, condition) AS len(list_filter(
    condition.accepted,
    LAMBDA accepted: _fits(_label(run, condition.label), accepted)
    OR (condition.label = 'version' AND _fits('v1.' || run.minor_version, accepted))
)) > 0;

-- Whether --where and --until leave this run, build or log.
CREATE MACRO _is_chosen(run) AS
run.started_at < getvariable('until')
AND len(list_filter(
    getvariable('conditions'), LAMBDA condition: _has_label(run, condition) != condition.is_wanted
)) = 0;

-- Whether --since shows a chosen row. A command that is about named runs shows only those.
CREATE MACRO _is_shown(started_at) AS
started_at >= getvariable('since') AND len(getvariable('named_runs')) = 0;

-- The cohort of a run or a build, such as `job=a, branch=main`. `usual` is of `_usual_labels`.
-- A job that runs for several projects is a cohort for each.
CREATE MACRO _cohort(run, usual) AS concat_ws(
    ', ',
    nullif(array_to_string(
        list_transform(
            getvariable('cohort_labels'),
            LAMBDA name: name || '=' || coalesce(
                _label(run, name), if(name = 'build_type', usual.build_type, NULL)
            )
        ),
        ', '
    ), ''),
    if(
        usual.project IS NOT NULL AND getvariable('splits_projects'),
        'project=' || coalesce(_label(run, 'project'), usual.project), NULL
    )
);

-- The period of a job's run or build. `day_number` counts back the days with runs before the recent
-- ones.
CREATE MACRO _period(job, moment, day_number) AS CASE
    WHEN moment >= getvariable('recent_to') THEN NULL
    WHEN moment >= getvariable('recent_from') THEN 'recent'
    WHEN day_number <= getvariable('baseline_days') AND moment >= _intended_since(job)
        THEN 'baseline'
END;

-- Whether it is recent, or no older than `check` looks back. `long_since` is of `_long_histories`.
CREATE MACRO _is_in_history(job, moment, day_number, long_since) AS
moment < getvariable('recent_to')
AND (
    moment >= getvariable('recent_from')
    OR (day_number <= getvariable('history_days') OR moment >= long_since)
    AND moment >= _intended_since(job)
) IS TRUE;

-- The night of a time: 0 for the first 24 hours of the recent span, -1 for those before, and so on.
-- So a job that runs through midnight is not cut in two.
CREATE MACRO _night(moment) AS floor(_elapsed_s(
    getvariable('recent_from'), least(moment, getvariable('recent_end') - INTERVAL 1 MICROSECOND)
) / 86400)::bigint;

-- row: a job's branch, and the labels that its builds go by if their sidecars give none
-- column project: the one with the most builds, if the job has several
CREATE VIEW _usual_labels AS
WITH projects AS (
    SELECT
        job,
        labels['project'] AS project,
        count(*) AS build_count
    FROM stored_builds
    WHERE project IS NOT NULL
    GROUP BY job, project
),

shared_jobs AS (
    SELECT
        job,
        arg_min(project, (-build_count, project)) AS project
    FROM projects
    GROUP BY job
    HAVING count(*) > 1
)

SELECT
    builds.job,
    builds.branch,
    min(builds.build_type) AS build_type,
    any_value(shared_jobs.project) AS project
FROM stored_builds AS builds
LEFT JOIN shared_jobs ON builds.job = shared_jobs.job
GROUP BY builds.job, builds.branch;

-- row: a run that is chosen or named. These can be all of the store, so they have few columns.
-- column is_gated: whether `gate` judges it. Then it is recent, in the cohort that it is held to.
-- column is_compared: false if it is here only because it was named
-- column day_number: counts back its cohort's days with runs, before the recent ones
-- column period: `recent`, `baseline` or NULL
-- column night: counted from the first recent one
CREATE TABLE _chosen_runs AS
WITH labelled AS (
    SELECT
        *,
        -- With the whole row in its place, this table takes a third longer.
        {
            'started_at': started_at, 'labels': labels,
            'version': version, 'minor_version': minor_version, 'host': host
        } AS run
    FROM stored_runs
),

chosen AS (
    SELECT
        stored.run_id,
        stored.job,
        stored.started_at,
        stored.run_date,
        coalesce(stored.labels['build_type'], _usual_labels.build_type) AS build_type,
        list_position(getvariable('named_runs'), stored.run_id) AS named_as,
        getvariable('gated_cohorts')[named_as] IS NOT NULL AS is_gated,
        coalesce(getvariable('gated_cohorts')[named_as], _cohort(stored.run, _usual_labels))
            AS cohort,
        is_gated OR _is_chosen(stored.run) AS is_compared,
        _state(stored.run_id, if(stored.end_kind = 'fatal', 'fatal', NULL), stored.started_at)
            AS state
    FROM labelled AS stored
    LEFT JOIN _usual_labels
        ON
            if(stored.build_id IS NULL, NULL, coalesce(stored.job, ''))
            = coalesce(_usual_labels.job, '')
            AND stored.labels['branch'] IS NOT DISTINCT FROM _usual_labels.branch
),

timed AS MATERIALIZED (
    SELECT
        chosen.*,
        _judged_at(chosen.started_at, chosen.state, spans.night_from, spans.last_to) AS judged_at
    FROM chosen
    LEFT JOIN _night_spans AS spans ON chosen.cohort = spans.cohort
    WHERE chosen.is_compared OR chosen.named_as IS NOT NULL
),

earlier_days AS (
    SELECT
        cohort,
        run_date,
        dense_rank() OVER (PARTITION BY cohort ORDER BY run_date DESC) AS day_number
    FROM timed
    WHERE is_compared AND NOT is_gated AND judged_at < getvariable('recent_from')
    GROUP BY cohort, run_date
)

SELECT
    timed.* EXCLUDE (named_as),
    if(timed.is_gated OR timed.judged_at >= getvariable('recent_from'), 0, days.day_number)
        AS day_number,
    if(timed.is_gated, 'recent', _period(timed.job, timed.judged_at, days.day_number)) AS period,
    timed.named_as IS NOT NULL
    OR (_is_shown(timed.judged_at) AND (period IS NOT NULL OR NOT getvariable('hides_older')))
        AS is_shown,
    if(timed.is_gated, 0, _night(timed.judged_at)) AS night
FROM timed
LEFT JOIN earlier_days AS days ON timed.cohort = days.cohort AND timed.run_date = days.run_date;

-- row: a run that is shown, or is in the history of a cohort that is shown or can have a finding
-- column is_retired: whether other runs went on for a whole baseline after its cohort's last
-- column is_in_history: whether it is recent, or no older than `check` looks back
-- column number: a key that is cheaper to join on than `run_id`
CREATE TABLE _runs AS
WITH cohorts AS (
    SELECT
        cohort,
        any_value(job) AS job,
        bool_or(is_shown) AS is_shown,
        max(judged_at) FILTER (judged_at < getvariable('recent_to')) AS newest_at,
        (newest_at + to_days(getvariable('baseline_days')) <= max(newest_at) OVER ()) IS TRUE
            AS is_retired
    FROM _chosen_runs
    GROUP BY cohort
),

building AS (
    SELECT DISTINCT coalesce(job, '') AS job FROM stored_builds
    WHERE greatest(started_at, finished_at) >= getvariable('recent_from')
),

needed AS (
    SELECT
        chosen.* EXCLUDE (job, started_at, run_date, state, judged_at),
        cohorts.is_retired,
        chosen.is_gated OR chosen.is_compared
        AND _is_in_history(chosen.job, chosen.judged_at, chosen.day_number, _long_histories.since)
            AS is_in_history,
        row_number() OVER () AS number
    FROM _chosen_runs AS chosen
    INNER JOIN cohorts ON chosen.cohort = cohorts.cohort
    LEFT JOIN _long_histories ON coalesce(chosen.job, '') = _long_histories.job
    WHERE
        chosen.is_shown
        -- A job's rhythm is read from four weeks.
        OR (is_in_history OR chosen.day_number <= 29) AND (
            cohorts.is_shown OR len(getvariable('named_runs')) = 0 AND (
                NOT cohorts.is_retired OR coalesce(cohorts.job, '') IN (FROM building)
            )
        )
)

SELECT
    stored.*,
    stored.labels['branch'] AS branch,
    needed.* EXCLUDE (run_id)
FROM stored_runs AS stored
INNER JOIN needed ON stored.run_id = needed.run_id;

-- row: a cluster whose first run is in `_runs`, with what that table says of the run
-- column change: the change that it tested, if it is of a presubmit build that is not at the gate
-- column counts: false if a later build tested that change. Then `check` leaves it out.
-- column logged_s: from its start to the latest record of any of its runs
-- column whole_s: for how long it logged with nothing missing
-- column hidden_s: a milestone that usually comes up to then may be in a file that is missing
-- column is_cut_short: whether its logs can lack anything: by such a file, or because its build was
--   aborted or still runs
CREATE TABLE _clusters AS
WITH cut_builds AS (
    SELECT build_id FROM stored_builds
    -- Where no build of a job shows its end, that sidecar is merely not collected.
    QUALIFY
        outcome = 'aborted'
        OR (outcome = 'running' AND count(finished_at) OVER (PARTITION BY job) > 0)
),

described AS (
    SELECT
        stored.*,
        _runs.number,
        _runs.run_name,
        _runs.run_date,
        _runs.traces_logged,
        _runs.year_from,
        _runs.branch,
        _runs.build_type,
        _runs.cohort,
        _runs.period,
        _runs.night,
        _runs.day_number,
        _runs.is_shown,
        _runs.is_in_history,
        if(_runs.build_type = 'presubmit' AND NOT _runs.is_gated, _runs.labels['change'], NULL)
            AS change,
        _elapsed_s(stored.started_at, stored.ended_at) AS logged_s,
        _elapsed_s(stored.started_at, coalesce(stored.lost_from, stored.ended_at)) AS whole_s,
        coalesce(1.25 * _elapsed_s(stored.started_at, stored.lost_to), 0) AS hidden_s,
        -- A build can call `gate` before it has ended.
        (cut_builds.build_id IS NOT NULL AND NOT _runs.is_gated) OR stored.lost_from IS NOT NULL
            AS is_cut_short
    FROM stored_clusters AS stored
    INNER JOIN _runs ON stored.cluster_id = _runs.run_id
    LEFT JOIN cut_builds ON stored.build_id = cut_builds.build_id
),

last_builds AS (
    SELECT
        cohort,
        job,
        change,
        arg_max(coalesce(build_id, cluster_id), (started_at, cluster_id)) AS id
    FROM described
    WHERE change IS NOT NULL
    GROUP BY cohort, job, change
)

SELECT
    described.*,
    (coalesce(described.build_id, described.cluster_id) = last_builds.id) IS NOT FALSE AS counts
FROM described
LEFT JOIN last_builds
    ON
        described.cohort = last_builds.cohort
        AND described.job IS NOT DISTINCT FROM last_builds.job
        AND described.change = last_builds.change;

-- row: a run of a cluster in `_clusters`. No filter takes a node out of its cluster.
CREATE VIEW _members AS
SELECT stored.* FROM stored_runs AS stored
SEMI JOIN _clusters ON stored.cluster_id = _clusters.cluster_id;

-- row: a build that has a run in `_runs`, or that has no run and is chosen itself
-- column cohort: that of its first run. With no run it takes that of the job's build before it,
--   unless it has all the labels itself.
-- column counts: whether it passed or failed, and no later such build tested the same change
CREATE TABLE _builds AS
WITH first_runs AS (
    SELECT
        build_id,
        arg_min(cohort, (started_at, run_id)) AS cohort,
        bool_or(is_shown) AS is_shown
    FROM _runs
    WHERE build_id IS NOT NULL
    GROUP BY build_id
),

versions AS (
    SELECT
        build_id,
        arg_min(version, (started_at, cluster_id)) AS version,
        arg_min(minor_version, (started_at, cluster_id)) AS minor_version,
        count(*) AS cluster_count
    FROM stored_clusters
    WHERE build_id IS NOT NULL
    GROUP BY build_id
),

-- For --where, a build with no log has the version that its job had last.
like_runs AS (
    SELECT
        stored.*,
        last_value(versions.version IGNORE NULLS) OVER earlier AS version,
        last_value(versions.minor_version IGNORE NULLS) OVER earlier AS minor_version,
        NULL::varchar AS host,
        coalesce(versions.cluster_count, sign(stored.run_count)) AS cluster_count,
        first_runs.cohort AS own_cohort,
        last_value(first_runs.cohort IGNORE NULLS) OVER earlier AS last_cohort,
        coalesce(first_runs.is_shown, _is_shown(stored.started_at)) AS is_shown
    FROM stored_builds AS stored
    LEFT JOIN versions ON stored.build_id = versions.build_id
    LEFT JOIN first_runs ON stored.build_id = first_runs.build_id
    WINDOW
        earlier AS (
            PARTITION BY stored.job, stored.labels['project'], stored.branch, stored.build_type
            ORDER BY stored.started_at, stored.build_id
        )
    QUALIFY own_cohort IS NOT NULL OR stored.run_count = 0
),

chosen AS (
    SELECT
        like_runs.* EXCLUDE (host, minor_version, own_cohort, last_cohort),
        coalesce(
            like_runs.own_cohort,
            if(
                list_has_all(map_keys(like_runs.labels), getvariable('cohort_labels')),
                NULL,
                like_runs.last_cohort
            ),
            _cohort(like_runs, _usual_labels)
        ) AS cohort,
        coalesce(like_runs.build_type, _usual_labels.build_type) AS usual_type,
        _state(like_runs.build_id, like_runs.outcome, like_runs.started_at) AS state
    FROM like_runs
    INNER JOIN _usual_labels
        ON
            like_runs.job IS NOT DISTINCT FROM _usual_labels.job
            AND like_runs.branch IS NOT DISTINCT FROM _usual_labels.branch
    WHERE like_runs.run_count > 0 OR _is_chosen(like_runs)
),

timed AS (
    SELECT
        chosen.*,
        _long_histories.since AS long_since,
        -- One that was still running at the last check has its result only now.
        if(
            chosen.finished_at BETWEEN getvariable('recent_from') AND getvariable('recent_to'),
            greatest(chosen.started_at, getvariable('recent_from')),
            _judged_at(chosen.started_at, chosen.state, spans.night_from, spans.last_to)
        ) AS judged_at
    FROM chosen
    LEFT JOIN _night_spans AS spans ON chosen.cohort = spans.cohort
    LEFT JOIN _long_histories ON coalesce(chosen.job, '') = _long_histories.job
),

numbered AS (
    SELECT
        *,
        dense_rank() OVER (
            PARTITION BY cohort, judged_at < getvariable('recent_from')
            ORDER BY judged_at::date DESC
        ) AS day_number
    FROM timed
)

SELECT
    * EXCLUDE (judged_at, day_number, long_since, is_shown),
    is_shown OR (run_count = 0 AND _is_shown(judged_at)) AS is_shown,
    _period(job, judged_at, day_number) AS period,
    _is_in_history(job, judged_at, day_number, long_since) AS is_in_history,
    _night(judged_at) AS night,
    outcome IN ('passed', 'failed') AND (
        change IS NULL OR build_type IS DISTINCT FROM 'presubmit' OR row_number() OVER (
            PARTITION BY cohort, job, build_type, change, outcome IN ('passed', 'failed')
            ORDER BY started_at DESC, build_id ASC
        ) = 1
    ) AS counts
FROM numbered;

-- row: another component's log whose cluster is in `_clusters`, or that has none and is shown
-- column shift: the whole years from its own times to its cluster's, if that one's year is a guess
CREATE TABLE _logs AS
WITH like_runs AS (
    SELECT
        *,
        NULL::bigint AS minor_version
    FROM stored_component_logs
)

SELECT
    like_runs.* EXCLUDE (minor_version),
    to_years(if(
        _clusters.year_from IN ('path', 'sidecar', 'mtime'),
        round(_elapsed_s(like_runs.started_at, _clusters.started_at) / 31557600)::integer,
        0
    )) AS shift,
    coalesce(_clusters.cohort, _cohort(like_runs, NULL)) AS cohort,
    _clusters.period,
    _clusters.is_shown IS NOT FALSE AS is_shown
FROM like_runs
LEFT JOIN _clusters ON like_runs.cluster_id = _clusters.cluster_id
WHERE
    _clusters.cluster_id IS NOT NULL
    OR (like_runs.cluster_id IS NULL AND _is_chosen(like_runs) AND _is_shown(like_runs.started_at));

-- row: the event with which a run first reached a milestone of `bootlake.toml`. The macro
--   `_own_milestones_in` is made from that file, in `query/relations.py`.
-- reads: history
CREATE TABLE _own_milestones AS
WITH reached AS (
    SELECT
        run_id,
        seq,
        ts,
        unnest(_own_milestones_in(message)) AS milestone
    FROM stored_events
    WHERE ts IS NOT NULL
)

SELECT
    run_id,
    min(seq) AS seq,
    arg_min(ts, seq) AS ts,
    milestone
FROM reached
GROUP BY run_id, milestone;

-- row: a cluster's milestone, whether it is stored or one of `bootlake.toml`
CREATE VIEW _milestones AS
SELECT * FROM stored_milestones
UNION ALL BY NAME
SELECT
    _clusters.cluster_id,
    _clusters.cluster_id AS run_id,
    _clusters.job,
    own.milestone,
    own.ts,
    if(own.run_id = _clusters.cluster_id, own.seq, NULL) AS seq,
    _elapsed_s(_clusters.started_at, own.ts) AS elapsed_s,
    own.run_id AS logged_by_run_id,
    own.seq AS logged_by_seq
FROM stored_runs
INNER JOIN _own_milestones AS own ON stored_runs.run_id = own.run_id
INNER JOIN _clusters ON stored_runs.cluster_id = _clusters.cluster_id
WHERE
    len(getvariable('own_milestones')) > 0
    AND (own.run_id = _clusters.cluster_id OR own.ts >= _clusters.started_at)
QUALIFY row_number() OVER (
    PARTITION BY _clusters.cluster_id, own.milestone ORDER BY own.ts, own.run_id
) = 1;

-- row: the same, also of the clusters that are older than the history
-- reads: store
CREATE VIEW _every_milestone AS
SELECT * FROM _milestones;

-- Whether a source stands for a listed build whose files are not where the CI says. It has a reason
-- if the build is too new for them to have expired.
CREATE MACRO _is_absent_build(source) AS
source.status = 'skipped' AND source.digest IS NULL AND source.bytes IS NULL;

-- row: an input that could not be read or fetched, unless its build shows that it is not chosen
-- column path: the file, the folder, or the address of a listing or a build
-- column cohort: that of the build in whose folder it lies, or whose id its address ends with
-- column job_and_branch: those of this build if it is recent, also where it has no cohort
-- column is_recent: whether it failed anew tonight, or its build is recent or, with no build, the
--   file itself
CREATE TABLE _failed_inputs AS
WITH unread AS (
    SELECT * FROM stored_unread
    WHERE failed_at > getvariable('recent_from')
),

sources_that_failed AS (
    SELECT * FROM stored_sources
    WHERE status = 'failed' OR (_is_absent_build(stored_sources) AND reason IS NOT NULL)
),

failed AS MATERIALIZED (
    SELECT
        coalesce(known.path, unread.path) AS path,
        coalesce(known.source_id, unread.path) AS source_id,
        coalesce(unread.reason, known.reason) AS reason,
        coalesce(known.ingested_at, unread.failed_at) AS ingested_at,
        known.modified_at,
        unread.path IS NOT NULL AS is_unread,
        string_split(coalesce(known.path, unread.path), '/') AS steps
    FROM sources_that_failed AS known
    FULL JOIN unread ON known.path = unread.path
    WHERE known.path IS NOT NULL OR NOT unread.is_source
),

folders AS (
    SELECT
        source_id,
        unnest(list_transform(
            range(1, len(steps) + 1), LAMBDA depth: array_to_string(steps[:depth], '/')
        )) AS path
    FROM failed
),

owners AS (
    SELECT
        folders.source_id,
        stored_builds.build_id
    FROM stored_builds
    INNER JOIN folders ON stored_builds.path = folders.path
    UNION ALL
    SELECT
        failed.source_id,
        stored_builds.build_id
    FROM stored_builds
    INNER JOIN failed ON stored_builds.build = failed.steps[-1]
    WHERE contains(failed.path, '://') AND contains(stored_builds.path, '://')
),

owned AS (
    SELECT
        failed.*,
        min(owners.build_id) AS build_id
    FROM failed
    LEFT JOIN owners ON failed.source_id = owners.source_id
    GROUP BY ALL
),

like_runs AS (
    SELECT
        build_id,
        MAP {
            'job': job, 'branch': branch, 'build_type': build_type, 'project': labels['project']
        } AS labels,
        NULL::varchar AS version,
        NULL::bigint AS minor_version,
        NULL::varchar AS host
    FROM stored_builds
    WHERE
        greatest(started_at, finished_at) >= getvariable('recent_from')
        AND started_at < getvariable('until')
),

-- A log that was not read is of its build's job, but can have any host, or any label of its own.
may_be_chosen AS (
    SELECT
        build_id,
        concat_ws(' ', labels['job'], labels['branch']) AS job_and_branch
    FROM like_runs
    WHERE len(list_filter(
        getvariable('conditions'),
        LAMBDA condition: _label(like_runs, condition.label) IS NOT NULL
        AND _has_label(like_runs, condition) != condition.is_wanted
    )) = 0
)

SELECT
    owned.path,
    owned.reason,
    owned.build_id,
    _builds.cohort,
    may_be_chosen.job_and_branch,
    owned.is_unread OR CASE
        WHEN owned.build_id IS NULL THEN owned.modified_at >= getvariable('recent_from')
        WHEN _builds.build_id IS NULL THEN TRUE
        ELSE _builds.period = 'recent'
    END IS TRUE AS is_recent
FROM owned
LEFT JOIN _builds ON owned.build_id = _builds.build_id
LEFT JOIN may_be_chosen ON owned.build_id = may_be_chosen.build_id
WHERE
    owned.build_id IS NULL OR _builds.is_shown OR _builds.is_in_history
    OR may_be_chosen.build_id IS NOT NULL
ORDER BY _builds.started_at DESC, owned.ingested_at DESC, owned.path ASC;

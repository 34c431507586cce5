-- The rows from which `check/` works out what is usual, and the findings. Each is for all cohorts.

-- row: a run of the history
-- column case_id: what it counts as: its cluster or, if that began in an earlier period, the first
--   of the cluster's runs in this one
-- column counts: false if a later build tested the same change
CREATE TABLE _judged_runs AS
SELECT
    _runs.run_id,
    _runs.started_at,
    _runs.end_kind,
    first(_runs.run_id) OVER (
        PARTITION BY _runs.cluster_id, _runs.cohort, _runs.period
        ORDER BY _runs.run_id != _runs.cluster_id, _runs.started_at, _runs.run_id
    ) AS case_id,
    -- A filter can leave a run without the one that opened its cluster.
    _clusters.counts IS NOT FALSE AS counts
FROM _runs
LEFT JOIN _clusters ON _runs.cluster_id = _clusters.cluster_id
WHERE _runs.is_in_history;

-- row: a cluster of the history, in the order of time. One that lives on counts in each period.
-- column id: its first run in that period
-- column place: its place among those of its cohort, from 0
-- column is_old: whether it is in the history only because something has long been broken
-- column is_bootstrap: whether this is the period in which it was made, and its logs show that
-- column can_lack: whether it is a bootstrap that was not cut short
-- column has_failed: whether its build failed, or its last server died
-- column fatal_run_id: the latest of its runs that ended fatally
CREATE TABLE _cases AS
WITH crashed AS (
    SELECT
        case_id,
        arg_max(run_id, (started_at, run_id)) AS run_id
    FROM _judged_runs
    WHERE end_kind = 'fatal'
    GROUP BY case_id
)

SELECT
    _runs.cohort,
    _runs.run_id AS id,
    row_number() OVER (
        PARTITION BY _runs.cohort ORDER BY _runs.night, _runs.started_at, _runs.run_id
    ) - 1 AS place,
    _runs.period,
    _runs.night,
    _runs.day_number,
    _runs.day_number > getvariable('history_days') AS is_old,
    _runs.started_at,
    _runs.job,
    _runs.build_id,
    _runs.minor_version,
    judged.counts,
    _clusters.change,
    (_clusters.is_bootstrap AND _runs.run_id = _runs.cluster_id) IS TRUE AS is_bootstrap,
    (_clusters.is_bootstrap AND _runs.run_id = _runs.cluster_id AND NOT _clusters.is_cut_short)
    IS TRUE AS can_lack,
    _clusters.is_fatal,
    (_clusters.is_fatal OR stored_builds.outcome = 'failed') IS TRUE AS has_failed,
    _clusters.logged_s,
    _clusters.whole_s,
    _clusters.hidden_s,
    _clusters.node_families,
    _clusters.untimed_milestones,
    crashed.run_id AS fatal_run_id
FROM _runs
INNER JOIN _judged_runs AS judged ON _runs.run_id = judged.run_id AND _runs.run_id = judged.case_id
LEFT JOIN _clusters ON _runs.cluster_id = _clusters.cluster_id
LEFT JOIN crashed ON _runs.run_id = crashed.case_id
LEFT JOIN stored_builds ON _runs.build_id = stored_builds.build_id
ORDER BY _runs.cohort, place;

-- row: a row of `_cases`, with its labels, version and host as JSON
CREATE VIEW _case_labels AS
SELECT
    run_id AS id,
    to_json(map_concat(labels, map(['version', 'host'], [version, host])))::VARCHAR AS labels
FROM _runs
SEMI JOIN _cases ON _runs.run_id = _cases.id;

-- row: a milestone of a cohort's history, unless it is rare and no setting names it
-- column places: the bootstraps of `_cases` that reached it
-- column times: when each did
-- reads: history
CREATE VIEW _case_times AS
WITH sizes AS (
    SELECT
        cohort,
        count(*) FILTER (is_bootstrap AND period IS NOT NULL) AS cluster_count
    FROM _cases
    GROUP BY cohort
),

reached AS (
    SELECT
        _cases.cohort,
        _milestones.milestone,
        list(_cases.place) AS places,
        list(_milestones.elapsed_s) AS times
    FROM _milestones
    INNER JOIN _cases ON _milestones.cluster_id = _cases.id AND _cases.is_bootstrap
    GROUP BY _cases.cohort, _milestones.milestone
)

SELECT reached.*
FROM reached
INNER JOIN sizes ON reached.cohort = sizes.cohort
WHERE
    len(reached.places) >= sizes.cluster_count / 25
    OR list_contains(getvariable('named_milestones'), reached.milestone)
ORDER BY reached.cohort, reached.milestone;

-- row: the runs of one cohort in one period
-- column path: the file of the newest
CREATE VIEW _periods AS
SELECT
    cohort,
    period,
    count(*) AS run_count,
    count(*) FILTER (end_kind = 'fatal') AS fatal_run_count,
    arg_max(path, started_at) AS path,
    list(DISTINCT concat_ws(' ', job, branch)) AS jobs_and_branches
FROM _runs
WHERE period IS NOT NULL
GROUP BY cohort, period;

-- row: a build of the history, in the order of time
-- column change: the change that it tested, if it is a presubmit build
-- column is_unread: whether a log of it could not be read or fetched
-- column labels: its labels and version, as JSON
CREATE VIEW _build_cases AS
WITH absent AS (
    SELECT string_split(path, '/')[-1] FROM stored_sources
    WHERE _is_absent_build(stored_sources)
)

SELECT
    cohort,
    build_id AS id,
    job,
    usual_type AS build_type,
    period,
    night,
    started_at,
    if(build_type = 'presubmit', coalesce(change, build_id), NULL) AS change,
    counts,
    outcome,
    run_count > 0 AS has_log,
    cluster_count,
    (build_id IN (SELECT _failed_inputs.build_id FROM _failed_inputs) OR build IN (FROM absent))
    IS TRUE AS is_unread,
    to_json(map_concat(labels, map(['version'], [if(has_log, version, NULL)])))::VARCHAR AS labels
FROM _builds
WHERE is_in_history
ORDER BY cohort, night, started_at, build_id;

-- row: a message that a cohort did not print on the first night of its baseline, the gravest first
-- column subject: its template or, if that varies in generated names, its pattern
-- column severity: the gravest with which it was logged
-- column first_night: the night on which it was first printed
-- column prints: for each cluster that counts and prints it, its `id`, and a `run_id` and `seq`
CREATE VIEW _later_messages AS
WITH beginnings AS (
    SELECT
        cohort,
        min(night) AS night
    FROM _runs
    WHERE period = 'baseline'
    GROUP BY cohort
),

later AS MATERIALIZED (
    SELECT
        _messages.cohort,
        _messages.pattern,
        if(count(DISTINCT _messages.template) = 1, min(_messages.template), _messages.pattern)
            AS subject,
        arg_max(_messages.severity, _gravity(_messages.severity)) AS severity,
        bool_or(_messages.is_fatal) AS is_fatal,
        sum(_messages.event_count) AS event_count,
        min(_messages.night) AS first_night
    FROM _messages
    INNER JOIN beginnings ON _messages.cohort = beginnings.cohort
    GROUP BY _messages.cohort, _messages.pattern
    HAVING first_night > min(beginnings.night)
),

printers AS (
    SELECT
        later.*,
        judged.case_id,
        arg_min(
            { 'id': judged.case_id, 'run_id': judged.run_id, 'seq': _messages.earliest['seq'] },
            (judged.started_at, judged.run_id, _messages.earliest['seq'])
        ) AS print
    FROM _messages
    INNER JOIN later ON _messages.cohort = later.cohort AND _messages.pattern = later.pattern
    INNER JOIN _judged_runs AS judged ON _messages.run_id = judged.run_id AND judged.counts
    GROUP BY ALL
)

SELECT
    cohort,
    subject,
    severity,
    first_night,
    list(print) AS prints
FROM printers
GROUP BY cohort, pattern, subject, severity, first_night, is_fatal, event_count
ORDER BY
    cohort ASC,
    is_fatal DESC,
    _gravity(severity) DESC,
    count(*) DESC,
    event_count DESC,
    subject ASC;

-- row: a cohort that has had runs, and no recent one
-- column run_id: its newest run
-- column newest_at: when that started
-- column is_due: whether by its own rhythm it should have had a run
-- column job_goes_on: whether its job has recent runs in another cohort
-- column is_running: whether it has builds since then that have not ended, and all are recent
CREATE VIEW _silences AS
WITH past AS MATERIALIZED (
    SELECT
        run_id,
        cohort,
        period,
        is_retired,
        started_at,
        run_date,
        coalesce(job, '') AS job,
        coalesce(build_type IN ('presubmit', 'postsubmit'), FALSE) AS needs_a_change
    FROM _runs
    WHERE started_at < getvariable('recent_to') AND day_number <= 29
),

silent AS MATERIALIZED (
    SELECT
        cohort,
        arg_max(run_id, (started_at, run_id)) AS run_id,
        arg_max(job, (started_at, run_id)) AS job,
        bool_and(needs_a_change) AS needs_a_change,
        bool_and(is_retired) AS is_retired,
        max(started_at) AS newest_at,
        min(started_at) AS oldest_at,
        -- A cohort shows a weekly rhythm once it has been there for a week.
        if(oldest_at < getvariable('recent_end') - INTERVAL 7 DAY, 7, 1) AS step_days
    FROM past
    GROUP BY cohort
    HAVING count(*) FILTER (period = 'recent') = 0
),

history AS MATERIALIZED (
    SELECT past.*
    FROM past
    SEMI JOIN silent ON past.cohort = silent.cohort
    QUALIFY dense_rank() OVER (PARTITION BY past.cohort ORDER BY past.run_date DESC) <= 28
),

pauses AS (
    SELECT
        cohort,
        needs_a_change,
        _elapsed_s(lag(started_at) OVER (PARTITION BY cohort ORDER BY started_at), started_at)
            AS pause_s
    FROM history
),

longest_pauses AS (
    SELECT
        cohort,
        -- A few pull requests show nothing of how long people go without one.
        greatest(max(pause_s), if(bool_and(needs_a_change) AND count(*) < 20, 7 * 86400, 0))
            AS pause_s
    FROM pauses
    GROUP BY cohort
),

-- The recent span, moved back by one to four weeks, or days.
earlier_spans AS (
    SELECT
        silent.cohort,
        getvariable('recent_from') - to_days(silent.step_days * steps.back) AS span_from,
        getvariable('recent_end') - to_days(silent.step_days * steps.back) AS span_to
    FROM silent
    CROSS JOIN range(1, 5) AS steps (back)
    -- People keep no timetable, so a day with no change is no sign.
    WHERE span_to > silent.oldest_at AND NOT silent.needs_a_change
),

habits AS (
    SELECT
        spans.cohort,
        count(DISTINCT spans.span_from) FILTER (history.run_id IS NOT NULL)
        / count(DISTINCT spans.span_from) AS busy_share
    FROM earlier_spans AS spans
    LEFT JOIN history
        ON
            spans.cohort = history.cohort
            AND spans.span_from <= history.started_at
            AND spans.span_to > history.started_at
    GROUP BY spans.cohort
),

running AS (
    SELECT
        _builds.cohort,
        bool_and(_builds.period IS NOT DISTINCT FROM 'recent') AS are_recent
    FROM _builds
    INNER JOIN silent ON _builds.cohort = silent.cohort
    WHERE _builds.started_at > silent.newest_at AND _builds.outcome = 'running'
    GROUP BY _builds.cohort
)

SELECT
    silent.cohort,
    silent.run_id,
    nullif(silent.job, '') AS job,
    silent.newest_at,
    silent.is_retired,
    coalesce(habits.busy_share >= 0.75, FALSE)
    OR _elapsed_s(silent.newest_at, getvariable('recent_end'))
    > 1.25 * longest_pauses.pause_s AS is_due,
    silent.job IN (
        SELECT past.job FROM past
        WHERE past.period = 'recent'
    ) AS job_goes_on,
    coalesce(running.are_recent, FALSE) AS is_running
FROM silent
INNER JOIN longest_pauses ON silent.cohort = longest_pauses.cohort
LEFT JOIN habits ON silent.cohort = habits.cohort
LEFT JOIN running ON silent.cohort = running.cohort
ORDER BY silent.cohort;

-- The examples of findings, in the order given. One is a run with a `seq`, a cluster with a
-- milestone, or a build. Failing the event, it is the last of the run, or of the build's runs.
CREATE MACRO _examples(run_ids, seqs, milestone_names, build_ids) AS TABLE
    WITH asked AS MATERIALIZED (
        SELECT
            generate_subscripts(run_ids, 1) AS place,
            unnest(run_ids) AS run_id,
            unnest(seqs) AS seq,
            unnest(milestone_names) AS milestone,
            unnest(build_ids) AS build_id
    ),

    last_runs AS (
        SELECT
            stored.build_id,
            arg_max(stored.run_id, (stored.ended_at, stored.run_id)) AS run_id
        FROM stored_runs AS stored
        SEMI JOIN asked ON stored.build_id = asked.build_id
        GROUP BY stored.build_id
    ),

    named AS MATERIALIZED (
        SELECT
            asked.place,
            _milestones.ts,
            -- The id of a log that is no run starts with this letter.
            if(starts_with(_milestones.logged_by_run_id, 'l'), _milestones.logged_by_run_id, NULL)
                AS log_id,
            coalesce(
                nullif(_milestones.logged_by_run_id, log_id), asked.run_id, last_runs.run_id
            ) AS run_id,
            if(log_id IS NULL, coalesce(_milestones.logged_by_seq, asked.seq), NULL) AS seq,
            _milestones.logged_by_seq
        FROM _milestones
        RIGHT JOIN asked
            ON _milestones.cluster_id = asked.run_id AND _milestones.milestone = asked.milestone
        LEFT JOIN last_runs ON asked.build_id = last_runs.build_id
    ),

    in_other_logs AS (
        SELECT
            named.place,
            named.ts,
            stored.path,
            min(stored_pods.line_number) AS line_number
        FROM stored_pods
        RIGHT JOIN named
            ON stored_pods.log_id = named.log_id AND stored_pods.seq = named.logged_by_seq
        INNER JOIN stored_component_logs AS stored ON named.log_id = stored.log_id
        GROUP BY ALL
    ),

    wanted AS MATERIALIZED (
        SELECT
            stored.* EXCLUDE (path),
            named.place,
            _run_title(stored) AS title,
            coalesce(named.seq, stored.event_count) AS seq
        FROM stored_runs AS stored
        INNER JOIN named ON stored.run_id = named.run_id
    )

    SELECT
        found.run_id,
        found.run_name,
        coalesce(other.ts, found.event_ts, found.ended_at, own.started_at) AS ts,
        coalesce(other.path, found.path, own.path) AS path,
        if(other.path IS NULL, found.line_number, other.line_number) AS line_number,
        own.url,
        own.build_id,
        coalesce(found.title, _build_title(own.job, own.build)) AS title,
        coalesce(found.job, own.job) AS job,
        coalesce(_clusters.branch, own.branch) AS branch,
        coalesce(_clusters.build_type, own.build_type) AS build_type,
        found.cluster_id,
        coalesce(_clusters.started_at, found.started_at, own.started_at) AS started_at
    FROM asked
    LEFT JOIN located('wanted') AS found ON asked.place = found.place
    LEFT JOIN in_other_logs AS other ON asked.place = other.place
    LEFT JOIN _clusters ON found.cluster_id = _clusters.cluster_id
    LEFT JOIN stored_builds AS own ON coalesce(asked.build_id, found.build_id) = own.build_id
    ORDER BY asked.place;

-- row: a cohort that `gate` could hold its runs to
-- column label_values: its value for each label that makes cohorts
-- column cluster_count: the bootstraps in its history
CREATE VIEW _gate_cohorts AS
SELECT
    chosen.cohort,
    first(list_transform(getvariable('cohort_labels'), LAMBDA name: _label(own, name)))
        AS label_values,
    max(own.labels['project']) AS project,
    count(*) AS cluster_count,
    max(chosen.started_at) AS newest_at
FROM stored_runs AS own
INNER JOIN _chosen_runs AS chosen ON own.run_id = chosen.run_id
SEMI JOIN stored_clusters AS stored ON chosen.run_id = stored.cluster_id AND stored.is_bootstrap
WHERE
    chosen.is_compared AND NOT chosen.is_gated
    AND _is_in_history(chosen.job, chosen.judged_at, chosen.day_number, NULL)
GROUP BY chosen.cohort
ORDER BY chosen.cohort;

-- The causes in the phases that findings are about. The JSON has a row for each cluster and phase.
-- reads: history
CREATE MACRO _causes_asked(json_rows) AS TABLE
    WITH of_findings AS MATERIALIZED (
        SELECT unnest(from_json(json_rows, '[{
            "cluster_id": "VARCHAR", "cohort": "VARCHAR",
            "from_milestone": "VARCHAR", "to_milestone": "VARCHAR",
            "usual_s": "DOUBLE", "usual_from": "TIMESTAMP", "usual_to": "TIMESTAMP"
        }]'), recursive := TRUE)
    ),

    asked_spans AS MATERIALIZED (
        SELECT * FROM _spans_of('of_findings')
    ),

    asked_signs AS (
        SELECT * FROM _signs_of('asked_spans')
    ),

    with_causes AS MATERIALIZED (
        SELECT * FROM _causes_of('asked_spans', 'asked_signs')
    )

    SELECT
        *,
        cluster_id AS run_id,
        duration_s - usual_s AS lost_s
    FROM _with_paths('with_causes');

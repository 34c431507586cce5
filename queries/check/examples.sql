-- row: one example, in the order given
-- param run_ids VARCHAR[]: the runs; NULL where a build is the example
-- param seqs BIGINT[]: an event of each; NULL for its last
-- param build_ids VARCHAR[]: the builds that are examples
-- column run_id: the run; for a build, the one that logged last, if it has any
-- column run_name: the run's name
-- column ts: the time of the event, or the start of a build with no run
-- column path: its file, or that build's folder
-- column line_number: its line
-- column url: where the build is in the CI
-- column build_id: the build
-- column title: the job, build and node
-- column job: the job
-- uses: located, stored_build_runs, stored_builds, stored_runs, _build_title, _run_title
WITH asked AS MATERIALIZED (
    SELECT
        generate_subscripts($run_ids, 1) AS place,
        unnest($run_ids) AS run_id,
        unnest($seqs) AS seq,
        unnest($build_ids) AS build_id
),

last_runs AS (
    SELECT
        links.build_id,
        arg_max(stored_runs.run_id, (stored_runs.ended_at, stored_runs.run_id)) AS run_id
    FROM stored_build_runs AS links
    SEMI JOIN asked ON links.build_id = asked.build_id
    INNER JOIN stored_runs ON links.run_id = stored_runs.run_id
    GROUP BY links.build_id
),

wanted AS MATERIALIZED ( -- noqa: ST03
    SELECT
        asked.place,
        stored_runs.run_id,
        stored_runs.run_name,
        stored_runs.ended_at,
        stored_runs.labels['job'] AS job,
        _run_title(stored_runs) AS title, -- noqa: RF02
        coalesce(asked.seq, stored_runs.event_count) AS seq
    FROM asked
    LEFT JOIN last_runs ON asked.build_id = last_runs.build_id
    INNER JOIN stored_runs ON coalesce(asked.run_id, last_runs.run_id) = stored_runs.run_id
)

SELECT
    found.run_id,
    found.run_name,
    coalesce(found.event_ts, found.ended_at, builds.started_at) AS ts,
    coalesce(found.path, builds.path) AS path,
    found.line_number,
    builds.url,
    builds.build_id,
    coalesce(found.title, _build_title(builds.job, builds.build)) AS title,
    coalesce(found.job, builds.job) AS job
FROM asked
LEFT JOIN located('wanted') AS found ON asked.place = found.place
LEFT JOIN stored_build_runs AS links ON found.run_id = links.run_id
LEFT JOIN stored_builds AS builds ON coalesce(asked.build_id, links.build_id) = builds.build_id
ORDER BY asked.place

-- row: any stored run, with the evidence of which cluster it belongs to
-- column run_id: the run
-- column build_id: its build
-- column job: its job, or ''
-- column path: its file
-- column host: its host
-- column started_at: when it started
-- column ended_at: the time of its latest record
-- column start_kind: how it started
-- column end_kind: how it ended
-- column node: its host or, if that is unknown, its pod
-- column place: its build or, outside a build, its pod
-- column attempt: counts up within a place. A path can be used again, night after night.
-- uses: stored_build_runs, stored_runs, _longest_pause, _pod
-- cached
WITH placed AS (
    SELECT
        stored.run_id,
        links.build_id,
        -- What `gate` judges joins no stored cluster, though it may have the path of one.
        if(list_contains(getvariable('gated_runs'), stored.run_id), 'gated ', '') AS apart,
        concat(apart, stored.labels['job']) AS job, -- noqa: RF02
        stored.path,
        stored.host,
        stored.started_at,
        stored.ended_at,
        stored.start_kind,
        stored.end_kind,
        coalesce(stored.host, _pod(stored.path)) AS node,
        apart || coalesce(links.build_id, _pod(stored.path)) AS place -- noqa: RF02
    FROM stored_runs AS stored
    LEFT JOIN stored_build_runs AS links ON stored.run_id = links.run_id
),

paused AS (
    SELECT
        *,
        start_kind IN ('bootstrap', 'unknown') AND started_at > _longest_pause() + max(ended_at)
            OVER (
                PARTITION BY place ORDER BY started_at, run_id
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS follows_pause
    FROM placed
)

SELECT
    * EXCLUDE (apart, follows_pause),
    count(*) FILTER (follows_pause) OVER (PARTITION BY place ORDER BY started_at, run_id) AS attempt
FROM paused

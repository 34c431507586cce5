-- row: a recent cluster in which a server ended fatally, or whose build failed; the latest first
-- column cohort: its cohort, or ''
-- column id: the cluster
-- column build_id: its build
-- column has_failed: whether that build failed
-- column title: the job, build and node of its latest server that ended fatally
-- column started_at: when that server started
-- column run_id: its run
-- column last_words: what it ended with
-- column url: where the build is in the CI
-- uses: _builds, _clusters, _end_causes, _members, _runs, _run_title
WITH deaths AS (
    SELECT
        _members.cluster_id,
        _run_title(_runs) AS title, -- noqa: RF02
        _runs.started_at,
        _runs.run_id,
        _end_causes.last_words
    FROM _runs
    INNER JOIN _end_causes ON _runs.run_id = _end_causes.run_id
    INNER JOIN _members ON _runs.run_id = _members.run_id
    WHERE _runs.cohort_period = 'recent'
    QUALIFY row_number() OVER (
        PARTITION BY _members.cluster_id ORDER BY _runs.ended_at DESC, _runs.run_id ASC
    ) = 1
)

SELECT
    _clusters.cohort,
    _clusters.run_id AS id,
    _clusters.build_id,
    coalesce(_builds.outcome = 'failed' AND _builds.period = 'recent', FALSE) AS has_failed,
    deaths.title,
    deaths.started_at,
    deaths.run_id,
    deaths.last_words,
    _builds.url
FROM _clusters
LEFT JOIN _builds ON _clusters.build_id = _builds.build_id
LEFT JOIN deaths ON _clusters.run_id = deaths.cluster_id
WHERE has_failed OR deaths.run_id IS NOT NULL
ORDER BY _clusters.started_at DESC, _clusters.run_id ASC

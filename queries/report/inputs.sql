-- row: an input that failed, the latest first, unless it is of a build that is not chosen
-- column cohort: the cohort of its build; NULL if it is of no known build
-- column is_recent: whether that build is recent
-- column path: the file, or the address of a build
-- column reason: why it failed
-- uses: _builds, _failed_inputs
SELECT
    _builds.cohort,
    coalesce(_builds.period = 'recent', FALSE) AS is_recent,
    _failed_inputs.path,
    _failed_inputs.reason
FROM _failed_inputs
LEFT JOIN _builds ON _failed_inputs.build_id = _builds.build_id
WHERE _failed_inputs.build_id IS NULL OR _builds.build_id IS NOT NULL
ORDER BY _builds.started_at DESC, _failed_inputs.ingested_at DESC, _failed_inputs.path ASC

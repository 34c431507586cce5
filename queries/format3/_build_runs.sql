-- row: a row of `_build_runs`, from the labels of a run in a store of an older format
-- uses: stored_runs
SELECT
    run_id,
    'b' || left(sha256(concat(labels['job'], chr(10), labels['build'])), 20) AS build_id
FROM stored_runs
WHERE labels['build'] IS NOT NULL

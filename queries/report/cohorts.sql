-- row: a cohort that has a chosen run or build
-- column cohort: the cohort, or ''
-- column run_count: its runs
-- column first_run_at: when the first of them started
-- column newest_run_at: when the newest did
-- column guessed_year_count: the runs whose year rests on a file's modification time
-- column build_count: its builds
-- uses: _builds, _runs
WITH run_totals AS (
    SELECT
        cohort,
        count(*) AS run_count,
        min(started_at) AS first_run_at,
        max(started_at) AS newest_run_at,
        count(*) FILTER (year_from = 'mtime') AS guessed_year_count
    FROM _runs
    GROUP BY cohort
),

build_totals AS (
    SELECT
        cohort,
        count(*) AS build_count
    FROM _builds
    GROUP BY cohort
)

SELECT
    coalesce(run_totals.cohort, build_totals.cohort) AS cohort,
    coalesce(run_totals.run_count, 0) AS run_count,
    run_totals.first_run_at,
    run_totals.newest_run_at,
    coalesce(run_totals.guessed_year_count, 0) AS guessed_year_count,
    coalesce(build_totals.build_count, 0) AS build_count
FROM run_totals
FULL JOIN build_totals ON run_totals.cohort = build_totals.cohort
ORDER BY cohort

-- question: In which order, and when, do add-ons arrive?
-- row: one add-on: an API group, or a namespace by its first Service
-- column arrival_order: its place by median time, from 1
-- column addon: the group or the namespace
-- column seen_as: `group` or `namespace`
-- column run_count: bootstraps in which it arrived
-- column p50_s: the median time from the start of the run
-- column p95_s: the 95th percentile
-- caveat: Groups show from 1.27 and Services from 1.23. An add-on with neither leaves no line.
-- uses: bootstraps, landmarks, _family
WITH firsts AS (
    SELECT
        landmarks.run_id,
        if(_family(landmarks.milestone) = 'group', 'group', 'namespace') AS seen_as,
        split_part(split_part(landmarks.milestone, ':', 2), '/', 1) AS addon,
        min(landmarks.elapsed_s) AS elapsed_s
    FROM landmarks
    SEMI JOIN bootstraps ON landmarks.run_id = bootstraps.run_id
    WHERE
        _family(landmarks.milestone) IN ('group', 'service')
        AND landmarks.milestone != 'service:default/kubernetes'
    GROUP BY ALL
),

times AS (
    SELECT
        addon,
        seen_as,
        count(*) AS run_count,
        quantile_cont(elapsed_s, 0.5) AS p50_s,
        quantile_cont(elapsed_s, 0.95) AS p95_s
    FROM firsts
    GROUP BY addon, seen_as
)

SELECT
    row_number() OVER (ORDER BY p50_s, addon, seen_as) AS arrival_order,
    addon,
    seen_as,
    run_count,
    p50_s,
    p95_s
FROM times
ORDER BY arrival_order

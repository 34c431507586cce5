-- row: a template that is new in one cohort
-- column cohort: the cohort, or ''
-- column template: the template
-- column severity: the gravest with which it was logged
-- column cluster_count: the recent clusters that count and print it
-- column run_id: the first run that does
-- column seq: its event
-- uses: _clusters, _judged_clusters, _memberships, _new_messages, _gravity
WITH superseded AS (
    SELECT _clusters.run_id
    FROM _clusters
    ANTI JOIN _judged_clusters ON _clusters.run_id = _judged_clusters.run_id
)

SELECT
    news.cohort,
    news.template,
    arg_max(news.severity, _gravity(news.severity)) AS severity,
    count(DISTINCT members.cluster_id) AS cluster_count,
    arg_min(news.run_id, (members.started_at, news.run_id)) AS run_id,
    arg_min(news.earliest['seq'], (members.started_at, news.run_id)) AS seq
FROM _memberships AS members
INNER JOIN _new_messages AS news ON members.run_id = news.run_id
ANTI JOIN superseded ON members.cluster_id = superseded.run_id
GROUP BY news.cohort, news.template
ORDER BY news.cohort ASC, cluster_count DESC, sum(news.event_count) DESC, news.template ASC

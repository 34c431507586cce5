-- row: a delay with a known cause, in one of the given clusters
-- param cluster_ids VARCHAR[]: the clusters
-- column cluster_id: the cluster
-- column from_milestone: where its phase begins
-- column to_milestone: where it ends
-- column why: the cause, its culprit and its evidence, in words
-- uses: delays
SELECT
    run_id AS cluster_id,
    from_milestone,
    to_milestone,
    concat(cause, ' ' || culprit, ' (', certainty, '). ', evidence) AS why
FROM delays
WHERE cause != 'unknown' AND list_contains($cluster_ids, run_id)

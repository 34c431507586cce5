-- row: a phase of a cluster that took 1.5 times as long as its cohort's median, and 0.5 s more, or
--   that never ended
-- column run_id: the cluster, as in `bootstraps`
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column duration_s: how long it took; NULL if it never ended
-- column usual_s: the cohort's median
-- column cause: `etcd_disk`, `etcd`, `webhook`, `apiserver`, `client_load`, `refused`, `waiting` or
--   `unknown`
-- column certainty: `shown` where a log measured the cause, `likely` where it is inferred, and NULL
--   for `unknown`
-- column culprit: the webhook, the client or the refused user
-- column explained_s: how much of the time beyond `usual_s` the cause accounts for
-- column evidence: what shows it, in words; or which log or flag would
-- column path: the file that has the evidence
-- column line_number: its line
-- uses: _passages, _causes_of
-- cached
WITH wanted AS ( -- noqa: ST03
    SELECT * FROM _passages
    WHERE
        NOT is_delayed
        OR len(getvariable('shown_runs')) = 0
        OR list_contains(getvariable('shown_runs'), run_id)
)

SELECT
    _passages.run_id,
    _passages.from_milestone,
    _passages.to_milestone,
    _passages.duration_s,
    _passages.usual_s,
    causes.* EXCLUDE (run_id, phase) -- noqa: RF02
FROM _passages
INNER JOIN _causes_of('wanted') AS causes
    ON _passages.run_id = causes.run_id AND _passages.phase = causes.phase

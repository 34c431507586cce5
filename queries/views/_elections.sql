-- row: a chosen log of the controller manager or the scheduler
-- column wait_s: from its asking for the lease until it had it; NULL if it never did
-- column lost_at: when it lost the lease; NULL if it did not, or was being stopped
-- uses: _logs, stored_component_events, _elapsed_s
WITH moments AS (
    SELECT
        log_id,
        min(ts) FILTER (kind = 'lease_sought') AS sought_at,
        min(ts) FILTER (kind = 'lease_acquired') AS acquired_at,
        -- A process that is told to stop gives its lease up with the same words.
        bool_or(kind = 'renewal_failed' AND contains(message, 'context canceled')) AS was_stopped,
        max(ts) FILTER (kind IN ('lease_lost', 'renewal_failed')) AS lost_at
    FROM stored_component_events
    WHERE kind IN ('lease_sought', 'lease_acquired', 'lease_lost', 'renewal_failed')
    GROUP BY log_id
)

SELECT
    _logs.*,
    _elapsed_s(moments.sought_at, moments.acquired_at) AS wait_s,
    if(moments.was_stopped, NULL, moments.lost_at + _logs.correction) AS lost_at
FROM _logs
LEFT JOIN moments ON _logs.log_id = moments.log_id
WHERE _logs.component IN ('kube-controller-manager', 'kube-scheduler')

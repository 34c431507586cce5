-- The sentence for a delay's sign. `delay` is a row as `_causes_of` has it.
CREATE OR REPLACE MACRO _evidence(delay) AS replace(replace(CASE delay.sign
    WHEN 'sync' THEN 'etcd timed {count} of its disk at over 1 s, for {time}.'
    WHEN 'etcd' THEN 'etcd logged slow work for {time}. It reports only syncs over 1 s, so this '
        || 'can be its disk, its CPU or its peers.'
    WHEN 'held' THEN 'For {time} the audit log has requests arriving and waiting, and no write '
        || 'ending: the server ran, and etcd did not answer.'
    WHEN 'txn' THEN 'Traces show {count} to etcd taking {time}. A paused server looks the same'
        || if(list_has_all(delay.logs, ['etcd', 'audit']), '.', '; etcd''s log and an audit log would tell.')
    WHEN 'hook_traced' THEN 'Traces show {count} to the webhook taking {time}.'
    WHEN 'hook_timed' THEN 'The audit log charges {time} of {count} to webhooks.'
    WHEN 'hook_called' THEN 'The audit log shows {count} to the webhook taking {time}, while '
        || 'other requests were served. It does not time the webhook itself.'
    WHEN 'hook_down' THEN 'The webhook could not be called for {count}, first '
        || delay.words || '.'
    WHEN 'hook_failed' THEN 'The server logged {count} to the webhook that failed closed, '
        || format('over {:.1f} s.', delay.seconds)
    WHEN 'hook_denied' THEN 'The server logged that the webhook denied {count}. An audit log '
        || 'would tell whose they were.'
    WHEN 'refused' THEN 'The audit log has {count} refused, first ' || delay.words || '.'
    WHEN 'flood' THEN 'The client repeated its reads in {count} for {time}, several at a time, '
        || 'and other clients were slow meanwhile.'
    WHEN 'listing' THEN 'Traces show the client''s slow lists, {count}, overlapping for {time}. '
        || 'An audit log would tell whether others waited.'
    WHEN 'still' THEN 'For {time} requests of several clients waited while none arrived or ended, '
        || 'and etcd does not account for it: the server was paused, or short of CPU.'
    WHEN 'silent' THEN 'For {time} the audit log has no request, not even a leader''s renewal: '
        || 'the server was paused or down.'
    WHEN 'ended' THEN format('The server ended ({}): {}', delay.end_cause, coalesce(delay.end_detail, ''))
    WHEN 'idle' THEN 'The audit log shows the control plane answering quickly, '
        || if(delay.has_ended, 'so the time went elsewhere.', 'and no refusal: nobody asked for it.')
    ELSE concat(
        if(
            delay.txn_s > 0,
            format('Traces charge {:.1f} s to etcd, which proves too little. ', delay.txn_s),
            'Nothing in the logs explains most of it. '
        ),
        'To tell, keep ' || nullif(concat_ws(
            ', and ',
            if(list_contains(delay.logs, 'audit'), NULL, 'an audit log (--audit-log-path)'),
            if(list_contains(delay.logs, 'etcd'), NULL, 'etcd''s log'),
            if(list_contains(delay.logs, 'traces'), NULL, 'the server''s traces (--v=2)')
        ), '') || '.'
    )
END.trim(),
'{time}', coalesce(format('{:.1f} s (the longest {:.0f} ms)', delay.seconds, delay.longest_s * 1000), '')),
'{count}', coalesce(
    delay.wait_count || CASE
        WHEN delay.sign = 'sync' THEN ' sync'
        WHEN delay.sign IN ('txn', 'hook_traced', 'hook_failed') THEN ' call'
        ELSE ' request'
    END || if(delay.wait_count = 1, '', 's'),
    ''
))

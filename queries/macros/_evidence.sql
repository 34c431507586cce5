-- The sentence for a delay's sign. `delay` is a row as `_causes_of` has it.
-- uses: _counted, _timed
-- noqa: disable=LT02
CREATE OR REPLACE MACRO _evidence(delay) AS CASE delay.sign
    WHEN 'sync' THEN format(
        'etcd timed {} of its disk at {}.', _counted(delay.wait_count, 'slow sync'), _timed(delay)
    )
    WHEN 'etcd' THEN format('etcd logged slow work for {}. ', _timed(delay))
        || 'It reports only syncs over 1 s, so this can be its disk, its CPU or its peers.'
    WHEN 'held' THEN format('For {} the audit log has requests arriving ', _timed(delay))
        || 'and waiting, and no write ending: the server ran, and etcd did not answer.'
    WHEN 'txn' THEN format(
        'Traces show {} to etcd taking {}. A paused server looks the same{}.',
        _counted(delay.wait_count, 'call'),
        _timed(delay),
        if(list_contains(delay.logs, 'audit'), '', '; an audit log would tell')
    )
    WHEN 'hook_traced' THEN format(
        'Traces show {} to the webhook taking {}.',
        _counted(delay.wait_count, 'call'),
        _timed(delay)
    )
    WHEN 'hook_timed' THEN format(
        'The audit log charges webhooks with {} in {}.',
        _timed(delay),
        _counted(delay.wait_count, 'request')
    )
    WHEN 'hook_called' THEN format(
        'In the audit log, {} that called the webhook took {}, while others were served.',
        _counted(delay.wait_count, 'request'),
        _timed(delay)
    )
    WHEN 'hook_down' THEN format(
        'The webhook could not be called for {}, such as {}.',
        _counted(delay.wait_count, 'request'),
        delay.words
    )
    WHEN 'hook_failed' THEN format(
        'The server logged {} to the webhook that failed closed, over {:.1f} s.',
        _counted(delay.wait_count, 'call'),
        delay.seconds
    )
    WHEN 'hook_denied' THEN format(
        'The server logged that the webhook denied {}. An audit log would tell whose.',
        _counted(delay.wait_count, 'request')
    )
    WHEN 'refused' THEN format(
        'The audit log has {}, such as {}.', _counted(delay.wait_count, 'refusal'), delay.words
    )
    WHEN 'failed' THEN format(
        'The audit log has {}, such as {}. The log of the server may say why.',
        _counted(delay.wait_count, 'failure'),
        delay.words
    )
    WHEN 'flood' THEN format(
        'The client repeated its reads {} times in {}, several at once, and others were slow.',
        delay.wait_count,
        _timed(delay)
    )
    WHEN 'listing' THEN format(
        'Traces show {} by the client, overlapping for {}. An audit log would tell who waited.',
        _counted(delay.wait_count, 'slow list'),
        _timed(delay)
    )
    WHEN 'still' THEN format('For {} several clients waited while no request ', _timed(delay))
        || 'arrived or ended. etcd does not account for it: the server was paused, or short of CPU.'
    WHEN 'silent' THEN format('For {} the audit log has no request, ', _timed(delay))
        || 'not even the renewal of a lease: the server was paused or down.'
    WHEN 'ended' THEN concat('The server ended (', delay.end_cause, '): ', delay.end_detail)
    WHEN 'idle' THEN 'The audit log shows the control plane answering quickly, '
        || if(delay.has_ended, 'so the time went elsewhere.', 'and refusing nothing of it.')
    WHEN 'starting' THEN 'The server was not listening yet, so no request shows why. '
        || 'Its own log at --v=2, or the load of its host, would tell.'
    ELSE concat(
        format('Traces charge {:.1f} s to etcd, which proves too little. ', nullif(delay.txn_s, 0)),
        if(
            delay.has_ended,
            'Nothing in the logs accounts for most of that time.',
            'The logs do not show why the phase never ended.'
        ),
        ' To tell, keep ' || nullif(concat_ws(
            ' and ',
            if(list_contains(delay.logs, 'audit'), NULL, 'an audit log (--audit-log-path)'),
            if(list_contains(delay.logs, 'etcd'), NULL, 'the log of etcd'),
            if(list_contains(delay.logs, 'traces'), NULL, 'traces (--v=2)')
        ), '') || ' for all of the phase.'
    )
END

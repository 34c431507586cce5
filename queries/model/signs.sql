-- What makes each cause. After a change here, run `python -m benchmarks.causes`.
--
-- A *sign* is something that a log shows for a stretch of time, such as a slow sync. The rules in
-- the files `*_signs.sql` yield signs, all of one shape:
--   span, sign, culprit, from_ts, to_ts;
--   words, for its sentence;
--   source_id and line_number, or run_id and seq, of the line that shows it;
--   is_final, if it never cleared. Then it covers all of a phase that never ended;
--   most_s, if it cannot explain more than that.
-- Each moment of a span goes to the first sign in this table that covers it. To add a cause, add a
-- rule there and a row here.
-- noqa: disable=LT01, LT02, AL05

-- row: a kind of sign
-- column cause: what it speaks for. `unknown` only keeps its time from the rows below, and a sign
--   with no cause takes none.
-- column log: the log that has it. Usual clusters that lack this are not compared with.
-- column needs: a sign that must cover the same moment. `work` is the work that ends the phase.
--   That is `stuck` while it waits and no other write gets past it.
-- column shown_with: another that makes it `shown`, because with it no other reading fits. A
--   request of an installer is `awaited` while it waits.
-- column share: how much of the lost time its cause must explain. Traces miss waits under 500 ms.
-- column least_s: and how many seconds, since a busy host gives 1 s of anything that is inferred
-- column sentence: the evidence. `{n}` counts the sign's lines, and `(s)` is the ending to fit.
CREATE VIEW _signs AS
SELECT
    *,
    row_number() OVER () AS rank
FROM (
    VALUES
    ('paused',         'apiserver',   'audit',   'work',  NULL,             1/2, 1,
        'Again and again, several clients waited while no request arrived or ended. etcd does '
        || 'not account for it: the server was paused, or short of CPU.'),
    ('flood',          'client_load', 'audit',   'work',  NULL,             1/2, 0.1,
        'The client made {words} in {seconds}, and the installer was slow meanwhile.'),
    ('flood_traced',   'client_load', 'traces',  NULL,    NULL,             1/3, 0.1,
        'Traces show {n} slow request(s) by the client, overlapping for {time}. An audit log '
        || 'would tell who waited.'),
    ('hook_traced',    'webhook',     'traces',  'work',  'others_served',  1/3, 0.1,
        'Traces show {n} call(s) to the webhook taking {time}.'),
    ('hook_timed',     'webhook',     'audit',   NULL,    'others_served',  1/2, 0.1,
        'The audit log charges webhooks with {time} in {n} request(s).'),
    ('hook_called',    'webhook',     'audit',   NULL,    NULL,             1/2, 1,
        'In the audit log, {n} request(s) that called the webhook took {time}, while others were '
        || 'served.'),
    ('sync',           'etcd_disk',   'etcd',    'work',  'awaited',        1/2, 0.1,
        'etcd timed {n} slow sync(s) of its disk at {time}{words}.'),
    ('no_leader',      'etcd',        'etcd',    'work',  NULL,             1/2, 0.1,
        'etcd on {words} had no leader for {seconds}: it had lost its quorum.'),
    ('election',       'etcd',        'etcd',    'work',  NULL,             1/2, 1,
        'etcd on {words} lost its leader, and another was elected.'),
    ('etcd_away',      'etcd',        'etcd',    'work',  NULL,             1/2, 1,
        'etcd ended, and served again after {seconds}: {words}'),
    ('etcd_down',      'etcd',        'server',  'work',  NULL,             1/2, 1,
        'For {seconds} the server could not connect to etcd: {words}'),
    ('etcd',           'etcd',        'etcd',    'work',  'awaited',        1/2, 0.1,
        'etcd logged slow work for {time}{words}. It reports only syncs over 1 s, so this can be '
        || 'its disk, its CPU or its peers.'),
    ('follower_sync',  'etcd_disk',   'etcd',    'stuck', NULL,             1/2, 1,
        'etcd timed {n} slow sync(s) of its disk at {time}{words}.'),
    ('follower_slow',  'etcd',        'etcd',    'stuck', NULL,             1/2, 1,
        'etcd was slow, or had no leader, for {time}{words}.'),
    ('hook_unnamed',   'webhook',     'audit',   NULL,    NULL,             1/2, 1,
        '{n} writes such as {words}, took {time}, while other kinds were stored at once. A '
        || 'validating webhook does that, and traces (--v=2) would name it.'),
    ('held',           'etcd',        'audit',   'work',  NULL,             1/2, 1,
        'For {time} the audit log has requests arriving and waiting, and no write ending: the '
        || 'server ran, and etcd did not answer.'),
    ('etcd_error',     'etcd',        'server',  'work',  NULL,             1/2, 1,
        'The server logged {n} error(s) of etcd, over {seconds}: {words}'),
    ('image_pull',     'image_pull',  'path',    NULL,    'image_pull',     1/2, 0,
        'Pulling {culprit} {words}'),
    ('crash_loop',     'crash_loop',  'path',    NULL,    'crash_loop',     1/2, 0,
        'The crashes of {culprit}, with their back-offs, {words}'),
    ('hook_down',      'webhook',     'audit',   NULL,    NULL,             1/2, 0.1,
        'The webhook could not be called for {n} request(s), such as {words}.'),
    ('refused',        'refused',     'audit',   NULL,    'usually_passes', 1/2, 0.1,
        'The audit log has {n} refusal(s), such as {words}.'),
    ('hook_failed',    'webhook',     'server',  'work',  NULL,             1/2, 0.1,
        'Over {seconds}, the server logged {n} call(s) to the webhook that failed closed.'),
    ('hook_denied',    'refused',     'server',  NULL,    NULL,             1/2, 0.1,
        'The server logged that the webhook denied {n} request(s). An audit log would tell whose.'),
    ('died_of_etcd',   'etcd',        'server',  NULL,    NULL,             1/2, 0,
        'The server ended {words}'),
    ('died',           'apiserver',   'server',  NULL,    NULL,             1/2, 0,
        'The server ended {words}'),
    ('ended',          'unknown',     'server',  NULL,    NULL,             1/2, 0,
        'The server ended {words}'),
    ('restarted',      'apiserver',   'server',  NULL,    NULL,             1/2, 1,
        'The server was stopped and started again, and was away for {seconds}.'),
    ('cut_off',        'apiserver',   'manager', NULL,    NULL,             1/2, 1,
        'For {seconds} the leading controller manager could not reach its API server.'),
    ('silent',         'apiserver',   'audit',   NULL,    NULL,             1/2, 1,
        'For {seconds} a server had no request, not even for a lease: it was paused or down.'),
    ('txn',            'etcd',        'traces',  'work',  NULL,             1/3, 0.1,
        'Traces show {n} call(s) to etcd taking {time}. A paused server looks the same.'),
    ('doubted',        'unknown',     'traces',  'work',  NULL,             1/3, 0.1,
        'Traces charge {seconds} to what the server called, which proves too little.'),
    ('scheduling',     'scheduling',  'path',    NULL,    'scheduling',     1/2, 0,
        'Finding a node for {culprit} {words}'),
    ('network',        'network',     'path',    NULL,    NULL,             1/2, 0,
        'The wait for the network of {culprit} {words}'),
    ('container_start', 'container_start', 'path', NULL,  NULL,             1/2, 0,
        'Starting the containers of {culprit} {words}'),
    ('readiness',      'readiness',   'path',    NULL,    'readiness',      1/2, 0,
        'Once {culprit} ran, the wait for it to be ready {words}'),
    ('api_down',       'waiting',     'audit',   NULL,    NULL,             1/2, 1,
        'For {seconds} an aggregated API failed {n} request(s), such as {words}.'),
    ('failed',         'unknown',     'audit',   NULL,    NULL,             1/3, 0,
        'The audit log has {n} failure(s), such as {words}. The server may log why.'),
    ('leaderless',     'unknown',     'manager', NULL,    NULL,             1/3, 1,
        'For {seconds} no controller manager was at work. Its log may say why.'),
    ('slow',           'unknown',     'audit',   NULL,    NULL,             1/3, 1,
        'Requests were slow for {time}, and nothing shows why.'),
    ('unwatched',      'unknown',     'audit',   NULL,    NULL,             1/3, 1,
        'For {seconds} the audit log of a server has no request, so it may have hung.'),
    ('step',           'step',        'path',    NULL,    'step',           1/2, 0,
        'The step "{culprit}" {words}'),
    ('work',           'unknown',     'audit',   NULL,    NULL,             NULL, NULL, NULL),
    ('idle',           'waiting',     'audit',   NULL,    NULL,             2/3, 1,
        'The audit log shows the control plane answering the installer quickly, so the time went '
        || 'elsewhere.'),
    ('stuck',          NULL,          'audit',   NULL,    NULL,             NULL, NULL, NULL),
    ('complaint',      NULL,          'server',  NULL,    NULL,             NULL, NULL,
        'For {seconds} the server kept logging: {words}')
) AS signs (sign, cause, log, needs, shown_with, share, least_s, sentence);

-- The sentence of a `weight`, which is a row of `_weights_of`.
CREATE MACRO _evidence(weight) AS format(
    replace(replace(replace(replace(replace(replace(
        weight.sentence, '(s)', if(weight.line_count = 1, '', 's')
    ), '{time}', '{seconds} (the longest {3:.0f} ms)'
    ), '{seconds}', '{2:.1f} s'), '{words}', '{1}'), '{n}', '{0}'), '{culprit}', '{4}'),
    weight.line_count,
    coalesce(_quoted(weight.example['words']), ''),
    weight.covered_s,
    weight.example['longest_s'] * 1000,
    coalesce(weight.culprit, 'the cluster')
);

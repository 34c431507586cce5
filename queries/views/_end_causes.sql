-- row: a run that ended fatally, and why
-- column run_id: the run
-- column end_cause: as in `runs`
-- column end_detail: the words that show it
-- column seq: the event that has them
-- column adds_words: whether the fatal event, as it is quoted, lacks them
-- column fatal_seq: its first fatal event
-- column template: what that says
-- column last_words: the same, fit to quote, with `end_detail` if that adds to it
-- uses: stored_events, stored_failures, _end_cause, _shortened
-- cached
WITH fatal AS MATERIALIZED (
    SELECT
        run_id,
        seq,
        ts,
        kind,
        coalesce(template, 'an empty fatal record') AS template,
        -- A stack names every package, and shows no cause.
        regexp_replace(coalesce(message, ''), '(?s)\s+goroutine \d+ \[.*', '') AS words,
        -- A server that cannot reach etcd says only that its time is up.
        regexp_matches(
            words, '(?s)(?:^\w+: | err="|storage (?:factory|backend).*)context deadline exceeded'
        ) AS is_timeout
    FROM stored_failures
    WHERE severity = 'fatal' OR list_contains(getvariable('fatal_kinds'), kind)
    QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY seq) = 1
),

timeouts AS (
    SELECT * FROM fatal
    WHERE is_timeout
),

connections AS (
    SELECT
        stored.run_id,
        max(stored.seq) AS seq,
        arg_max(stored.message, stored.seq) AS words
    FROM stored_events AS stored
    INNER JOIN timeouts ON stored.run_id = timeouts.run_id AND stored.seq < timeouts.seq
    WHERE
        stored.kind = 'connection_failed' AND stored.subject IS NULL
        AND NOT contains(stored.message, ':4317')  -- the collector of traces
        AND stored.ts > timeouts.ts - INTERVAL 1 MINUTE IS NOT FALSE
    GROUP BY stored.run_id
),

told AS (
    SELECT
        fatal.run_id,
        coalesce(
            if(_end_cause(connections.words) = 'certificate', 'certificate', NULL),
            if(connections.seq IS NOT NULL, 'etcd_unreachable', NULL),
            if(fatal.kind = 'panic' AND NOT fatal.is_timeout, 'panic', NULL),
            _end_cause(fatal.words),
            if(fatal.kind = 'panic', 'panic', 'other')
        ) AS end_cause,
        coalesce(connections.seq, fatal.seq) AS seq,
        connections.seq IS NOT NULL OR (length(fatal.template) > 200 AND end_cause != 'other')
            AS adds_words,
        fatal.seq AS fatal_seq,
        fatal.template,
        trim(regexp_replace(coalesce(
            regexp_replace(connections.words, '(?s).*?desc = "(.*)".*', '\1'), fatal.words
        ), '\s+', ' ', 'g')) AS words
    FROM fatal
    LEFT JOIN connections ON fatal.run_id = connections.run_id
)

SELECT
    run_id,
    end_cause,
    -- Go puts the cause of an error at its end.
    nullif(if(length(words) > 400, left(words, 100) || ' ... ' || right(words, 295), words), '')
        AS end_detail,
    seq,
    adds_words,
    fatal_seq,
    template,
    _shortened(template) || if(adds_words, '; the cause: ' || end_detail, '') AS last_words
FROM told

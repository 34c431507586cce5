-- row: a run that ended fatally, and why
-- column run_id: the run
-- column end_cause: as in `runs`
-- column end_detail: the words that show it
-- column seq: the event that has them
-- column is_hidden: whether that is an earlier event than the fatal one
-- uses: _fatal_ends, stored_events, stored_failures, _end_cause
-- cached
WITH last_words AS MATERIALIZED (
    SELECT
        stored.run_id,
        stored.seq,
        stored.ts,
        stored.kind,
        -- A stack names every package, and shows no cause.
        regexp_replace(coalesce(stored.message, ''), '(?s)\s+goroutine \d+ \[.*', '') AS words,
        -- A server that cannot reach etcd says only that its time is up.
        stored.kind != 'hook_failed' AND contains(words, 'context deadline exceeded') AS is_timeout
    FROM stored_failures AS stored
    SEMI JOIN _fatal_ends ON stored.run_id = _fatal_ends.run_id AND stored.seq = _fatal_ends.seq
),

timeouts AS (
    SELECT * FROM last_words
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
        AND stored.ts > timeouts.ts - INTERVAL 1 MINUTE IS NOT FALSE
    GROUP BY stored.run_id
),

told AS (
    SELECT
        last_words.run_id,
        coalesce(
            _end_cause(connections.words),
            if(last_words.kind = 'panic' AND NOT last_words.is_timeout, 'panic', NULL),
            _end_cause(last_words.words),
            if(last_words.kind = 'panic', 'panic', 'other')
        ) AS end_cause,
        coalesce(connections.seq, last_words.seq) AS seq,
        connections.seq IS NOT NULL AS is_hidden,
        trim(regexp_replace(coalesce(
            regexp_replace(connections.words, '(?s).*?desc = "(.*)".*', '\1'), last_words.words
        ), '\s+', ' ', 'g')) AS words
    FROM last_words
    LEFT JOIN connections ON last_words.run_id = connections.run_id
)

SELECT
    run_id,
    end_cause,
    -- Go puts the cause of an error at its end.
    nullif(if(length(words) > 400, left(words, 100) || ' ... ' || right(words, 295), words), '')
        AS end_detail,
    seq,
    is_hidden
FROM told

-- What servers complain of: warnings and errors, fatal ends, failed webhook calls and lost leases.

-- row: a row of `complaints`, of any run
CREATE VIEW _complaints AS
SELECT
    run_id,
    seq,
    ts,
    if(severity = 'info', 'warning', severity) AS severity,
    kind,
    template,
    subject,
    message,
    source_id,
    line_number
FROM stored_failures
WHERE is_complaint;

-- row: a warning or error, unless healthy starts print it or it repeats a failed webhook call
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column severity: its severity
-- column kind: its kind
-- column template: its template
-- column source_id: its file
-- column line_number: its line
CREATE VIEW complaints AS
SELECT _complaints.* EXCLUDE (subject, message) FROM _complaints
SEMI JOIN runs ON _complaints.run_id = runs.run_id;

-- Each `template` of each `cohort` in the table named `source`, with its `pattern`: the template
-- with `<id>` for each generated name. Such a name is a word that is used on one `occasion` only,
-- and that looks random, or stands where other such words come and go.
CREATE MACRO _patterns_of(source) AS TABLE
    WITH templates AS (
        SELECT
            cohort,
            template,
            min(occasion) AS first_occasion,
            max(occasion) AS last_occasion,
            row_number() OVER () AS template_number,
            regexp_extract_all(template, '<id>|<n>|[A-Za-z0-9]+|[^A-Za-z0-9<]+|<') AS pieces
        FROM query_table(source)
        GROUP BY cohort, template
    ),

    numbered AS MATERIALIZED (
        SELECT * FROM templates
    ),

    pieces AS (
        SELECT
            cohort,
            template_number,
            first_occasion,
            last_occasion,
            generate_subscripts(pieces, 1) AS place,
            unnest(pieces) AS piece
        FROM numbered
    ),

    judged AS MATERIALIZED (
        SELECT
            *,
            regexp_matches(piece, '^[A-Za-z0-9]')
            AND min(first_occasion) OVER uses = max(last_occasion) OVER uses AS is_rare,
            is_rare AND length(piece) >= 4
            AND regexp_matches(lower(piece), '[a-z][0-9]|[0-9][a-z]|[b-df-hj-np-tv-xz]{5}')
                AS looks_random
        FROM pieces
        WINDOW uses AS (PARTITION BY cohort, piece)
    ),

    skeletons AS (
        SELECT
            template_number,
            hash(string_agg(if(is_rare OR piece = '<id>', '*', piece), '' ORDER BY place))
                AS skeleton,
            count(*) FILTER (is_rare)
            < count(*) FILTER (regexp_matches(piece, '^[A-Za-z]') AND NOT is_rare) AS is_familiar
        FROM judged
        GROUP BY template_number
    ),

    named AS (
        SELECT
            judged.*,
            judged.looks_random OR (judged.is_rare AND (
                count(DISTINCT judged.piece) FILTER (judged.looks_random) OVER slot >= 3
                OR (
                    skeletons.is_familiar
                    AND count(DISTINCT judged.first_occasion) FILTER (judged.is_rare) OVER slot >= 5
                )
            )) AS is_name
        FROM judged
        INNER JOIN skeletons ON judged.template_number = skeletons.template_number
        WINDOW slot AS (PARTITION BY judged.cohort, skeletons.skeleton, judged.place)
    ),

    patterns AS (
        SELECT
            template_number,
            string_agg(if(is_name OR piece = '<n>', '<id>', piece), '' ORDER BY place) AS pattern
        FROM named
        GROUP BY template_number
    )

    SELECT
        numbered.cohort,
        numbered.template,
        coalesce(patterns.pattern, '') AS pattern
    FROM numbered
    LEFT JOIN patterns ON numbered.template_number = patterns.template_number;

-- row: a template of a warning or error that a recent or a baseline run prints
-- column severity: the gravest with which that run logged it
-- column is_fatal: whether it ended the run
-- column earliest: its first event, and where that is
-- column pattern: the same for templates that differ only in generated names
-- reads: baseline
CREATE TABLE _messages AS
WITH printed AS MATERIALIZED (
    SELECT
        _runs.cohort,
        _runs.period,
        _runs.night,
        _complaints.run_id,
        _complaints.template,
        arg_max(_complaints.severity, _gravity(_complaints.severity)) AS severity,
        bool_or(
            _complaints.severity = 'fatal'
            OR list_contains(getvariable('fatal_kinds'), _complaints.kind)
        ) AS is_fatal,
        count(*) AS event_count,
        min(_complaints.ts) AS first_at,
        min({
            'seq': _complaints.seq, 'source_id': _complaints.source_id,
            'line_number': _complaints.line_number
        }) AS earliest
    FROM _complaints
    INNER JOIN _runs ON _complaints.run_id = _runs.run_id
    WHERE _runs.period IS NOT NULL
    GROUP BY ALL
),

occasions AS (
    SELECT
        cohort,
        template,
        night AS occasion
    FROM printed
)

SELECT
    printed.*,
    patterns.pattern
FROM printed
INNER JOIN _patterns_of('occasions') AS patterns
    ON printed.cohort = patterns.cohort AND printed.template = patterns.template;

-- row: a run that ended fatally
-- column fatal_seq: its first fatal event
-- column template: what that says
-- column adds_words: whether that, as it is quoted, lacks the words of `end_detail`
-- column last_words: the template, fit to quote, with `end_detail` if that adds to it
-- reads: history
CREATE TABLE _crashes AS
WITH fatal AS (
    SELECT
        run_id,
        min(seq) AS fatal_seq,
        coalesce(arg_min_null(template, seq), 'an empty fatal record') AS template,
        regexp_replace(arg_min_null(message, seq), '\s+', ' ', 'g') AS words
    FROM stored_failures
    WHERE severity = 'fatal' OR list_contains(getvariable('fatal_kinds'), kind)
    GROUP BY run_id
)

SELECT
    stored.*,
    fatal.fatal_seq,
    fatal.template,
    stored.end_seq != fatal.fatal_seq OR NOT contains(fatal.words, left(stored.end_detail, 100))
    OR (length(fatal.template) > 200 AND stored.end_cause != 'other')
        AS adds_words,
    _shortened(fatal.template) || if(adds_words, '; the cause: ' || stored.end_detail, '')
        AS last_words
FROM stored_runs AS stored
INNER JOIN fatal ON stored.run_id = fatal.run_id
WHERE stored.end_kind = 'fatal';

-- row: a row of `webhook_failures`, of any run
CREATE VIEW _webhook_failures AS
WITH calls AS (
    SELECT
        stored.*,
        -- A Service is called as `<service>.<namespace>.svc`.
        split_part(split_part(stored.message, 'https://', 2), ':', 1) AS host,
        split_part(host, '.', 3) = 'svc' AS is_service
    FROM stored_failures AS stored
    WHERE list_contains(getvariable('failed_call_kinds'), stored.kind) AND stored.ts IS NOT NULL
)

SELECT
    run_id,
    seq,
    ts,
    subject AS webhook,
    if(kind = 'webhook_failed_open', 'failed_open', 'failed_closed') AS outcome,
    CASE
        WHEN message LIKE '%: service "%" not found%' THEN 'service not found'
        WHEN contains(message, 'connection refused') THEN 'connection refused'
        WHEN contains(message, 'no endpoints available') THEN 'no endpoints'
        WHEN regexp_matches(message, 'deadline exceeded|i/o timeout|Timeout exceeded')
            THEN 'timeout'
        WHEN regexp_matches(message, ' (x509|tls): |TLS handshake') THEN 'tls'
        WHEN regexp_matches(message, 'no route to|no such host|unreachable') THEN 'unreachable'
        WHEN regexp_matches(message, 'error on the server|: the server ') THEN 'server error'
        ELSE 'other'
    END AS cause,
    if(is_service, split_part(host, '.', 2), NULL) AS namespace,
    if(is_service, split_part(host, '.', 1), NULL) AS service
FROM calls;

-- row: one failed call of an admission webhook, however many lines it printed
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column webhook: the webhook's name
-- column outcome: `failed_open` (the request went on) or `failed_closed` (it was refused)
-- column cause: `service not found`, `no endpoints`, `connection refused`, `timeout`, `tls`,
--   `unreachable`, `server error` or `other`
-- column namespace: the namespace of its Service; NULL for a webhook that is called by URL
-- column service: the name of that Service
CREATE VIEW webhook_failures AS
SELECT _webhook_failures.* FROM _webhook_failures
SEMI JOIN runs ON _webhook_failures.run_id = runs.run_id;

-- row: one failed call, against the nearest time that its Service got an address in that run
-- column run_id: the run
-- column seq: the event
-- column ts: its time
-- column webhook: the webhook's name
-- column outcome: `failed_open` or `failed_closed`
-- column cause: why it failed
-- column service: `<namespace>/<name>`
-- column offset_s: seconds after the address was given; negative before; NULL if none was
CREATE TABLE webhook_offsets AS
WITH failures AS MATERIALIZED (
    SELECT * FROM webhook_failures
),

given AS MATERIALIZED (
    SELECT
        allocations.run_id,
        allocations.namespace,
        allocations.service,
        allocations.ts
    FROM allocations
    SEMI JOIN failures
        ON
            allocations.run_id = failures.run_id
            AND allocations.namespace = failures.namespace
            AND allocations.service = failures.service
),

both_kinds AS (
    SELECT * FROM failures
    UNION ALL BY NAME
    SELECT
        *,
        ts AS given_at
    FROM given
),

offsets AS (
    SELECT
        *,
        _elapsed_s(max(given_at) OVER own, ts) AS since_s,
        _elapsed_s(ts, min(given_at) OVER (own RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING))
            AS until_s
    FROM both_kinds
    WINDOW own AS (PARTITION BY run_id, namespace, service ORDER BY ts)
    QUALIFY seq IS NOT NULL
)

SELECT
    run_id,
    seq,
    ts,
    webhook,
    outcome,
    cause,
    namespace || '/' || service AS service,
    if(since_s IS NULL OR until_s < since_s, -until_s, since_s) AS offset_s
FROM offsets;

-- row: a shown log of the controller manager or the scheduler
-- column wait_s: from its asking for the lease until it had it; NULL if it never did
-- column lost_at: when it lost the lease; NULL if it did not, or was being stopped
CREATE VIEW _elections AS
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
    logs.*,
    _elapsed_s(moments.sought_at, moments.acquired_at) AS wait_s,
    if(moments.was_stopped, NULL, moments.lost_at) AS lost_at
FROM component_logs AS logs
LEFT JOIN moments ON logs.log_id = moments.log_id
WHERE logs.component IN ('kube-controller-manager', 'kube-scheduler');

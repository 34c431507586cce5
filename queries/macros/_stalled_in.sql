-- What the slow requests among the rows of the table named `audited` have waited for.
-- Each row is a `sign`, with the stretch of time that it covers. While a request waited,
--   `held`: more came and waited too, and nothing was stored. The server ran, and etcd did not.
--   `still`: nothing came or ended. The server was paused, or nobody else asked.
--   `hook_called`: others were served, and it had called a mutating webhook; or one failed open.
-- `hook_timed` is what a latency annotation charges to webhooks. `slow` is any wait, and
-- `unhooked` that of a request that shows no webhook.
-- uses: _after, _slow_ms
CREATE OR REPLACE MACRO _stalled_in(audited) AS TABLE
    WITH asked AS NOT MATERIALIZED (
        SELECT * FROM query_table(audited)
    ),

    moments AS (
        SELECT
            span,
            log_id,
            received_at AS ts,
            is_slow AND mutating_webhooks IS NULL AND (is_read OR is_write) AS is_joining,
            FALSE AS is_release
        FROM asked
        UNION ALL
        SELECT
            span,
            log_id,
            answered_at AS ts,
            FALSE AS is_joining,
            status < 500 AND (is_slow OR (is_write AND status < 300)) AS is_release
        FROM asked
    ),

    counted AS MATERIALIZED (
        SELECT DISTINCT
            span,
            log_id,
            ts,
            count(*) OVER so_far AS moment_count,
            count(*) FILTER (is_joining) OVER so_far AS joining_count,
            count(*) FILTER (is_release) OVER so_far AS release_count
        FROM moments
        WINDOW so_far AS (PARTITION BY span, log_id ORDER BY ts)
    ),

    -- What comes or ends at about the same time as the request itself says nothing.
    slow AS (
        SELECT
            *,
            least((took_ms - slept_ms) / 4, _slow_ms()) AS margin_ms,
            _after(waited_from, margin_ms) AS inner_from,
            _after(answered_at, -margin_ms) AS inner_to,
            -- Mutating webhooks are called in turn, and before the validating ones.
            coalesce(mutating_webhook_ms, 0) + coalesce(validating_webhook_ms, 0) AS hook_ms,
            coalesce(failed_open_webhooks, mutating_webhooks) AS hooks
        FROM asked
        WHERE is_slow
    ),

    judged AS (
        SELECT
            slow.*,
            later.moment_count = earlier.moment_count AS is_still,
            later.release_count = earlier.release_count
            AND later.joining_count > earlier.joining_count AS is_held
        FROM slow
        ASOF INNER JOIN counted AS earlier
            ON
                slow.span = earlier.span AND slow.log_id = earlier.log_id
                AND slow.inner_from >= earlier.ts
        ASOF INNER JOIN counted AS later
            ON slow.span = later.span AND slow.log_id = later.log_id AND slow.inner_to >= later.ts
    ),

    signed AS (
        SELECT
            *,
            unnest([
                'slow',
                CASE
                    WHEN failed_open_webhooks IS NOT NULL THEN 'hook_called'
                    WHEN is_still THEN 'still'
                    WHEN hook_ms > took_ms / 2 THEN NULL
                    -- On a busy host, short waits overlap by chance.
                    WHEN is_held AND took_ms - slept_ms >= 5 * _slow_ms() THEN 'held'
                    WHEN mutating_webhooks IS NOT NULL AND total_ms IS NULL THEN 'hook_called'
                END,
                if(hook_ms >= _slow_ms(), 'hook_timed', NULL),
                if(hooks IS NULL AND hook_ms < _slow_ms(), 'unhooked', NULL)
            ]) AS sign
        FROM judged
    )

    SELECT
        span,
        sign,
        if(
            sign = 'hook_called' OR sign = 'hook_timed'
            AND (failed_open_webhooks IS NOT NULL OR mutating_webhook_ms > hook_ms / 2),
            hooks,
            NULL
        ) AS culprit,
        waited_from AS from_ts,
        if(sign = 'hook_timed', _after(waited_from, hook_ms), answered_at) AS to_ts,
        user_name AS client,
        is_read,
        source_id,
        line_number
    FROM signed
    WHERE sign IS NOT NULL

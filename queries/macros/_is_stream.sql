-- Whether a request lasts as long as its client likes: a watch, a followed log, `exec` or a proxy.
CREATE OR REPLACE MACRO _is_stream(verb, url) AS coalesce(
    verb IN ('WATCH', 'CONNECT') OR regexp_matches(
        url,
        '^/api/v1/(?:namespaces/[^/]+/(?:pods|services)|nodes)/[^/]+/'
        || '(?:log|exec|attach|portforward|proxy)(?:/|$)|^/debug/pprof/'
    ),
    FALSE
)

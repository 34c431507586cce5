-- What the words of a fatal record, or of a failed connection to etcd, show. NULL if nothing.
CREATE OR REPLACE MACRO _end_cause(words) AS CASE
    WHEN regexp_matches(words, '(?i)address already in use|only one usage of each socket')
        THEN 'port_in_use'
    WHEN regexp_matches(words, '(?i)code=killed|oom-kill|signal: killed') THEN 'killed'
    WHEN regexp_matches(
        words,
        'x509: |tls: (?:bad|expired|unknown|failed to|private key)'
        || '|certificate (?:has expired|required)'
    ) THEN 'certificate'
    WHEN regexp_matches(words, '^"?PostStartHook ') THEN 'hook_failed'
    WHEN regexp_matches(words, 'too many open files|no space left|space exceeded') THEN 'other'
    WHEN regexp_matches(
        words,
        '(?i)unknown (?:shorthand )?flag|invalid (?:argument|value|[\w-]+ (?:config|mode))'
        || '|unrecognized feature gate|feature is locked|no such file or directory|is a directory'
        || '|permission denied|(?:^|[ \[("])--[a-z]+-[a-z-]+|is a required flag|admission.plugin'
        || '|(?:pars|load|read|decod)\w* .{0,60}(?:config|policy|file)|does not take any arguments'
    ) THEN 'bad_config'
    WHEN regexp_matches(
        words,
        '(?i:storage (?:factory|backend))|etcdserver: (?:request timed out|no leader)|:2379\b'
    ) THEN 'etcd_unreachable'
END

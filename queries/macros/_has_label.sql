-- Whether a run's `condition.label` is one of `condition.accepted`, in which `*` is any text.
-- uses: _label
CREATE OR REPLACE MACRO _has_label(run, condition) AS len(list_filter(
    list_transform(
        condition.accepted,
        LAMBDA accepted: replace(regexp_replace(accepted, '[!%_]', '!\0', 'g'), '*', '%')
    ),
    LAMBDA pattern: like_escape(_label(run, condition.label), pattern, '!')
    OR (condition.label = 'version' AND like_escape('v1.' || run.minor_version, pattern, '!'))
)) > 0

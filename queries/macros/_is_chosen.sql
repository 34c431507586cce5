-- Whether --since, --until and --where leave this run, or this build.
-- uses: _label
CREATE OR REPLACE MACRO _is_chosen(run) AS
run.started_at >= getvariable('since')
AND run.started_at < getvariable('until')
AND len(list_filter(getvariable('wanted'), LAMBDA wanted: NOT coalesce(
    list_contains(wanted.accepted, _label(run, wanted.label))
    OR (wanted.label = 'version' AND list_contains(wanted.accepted, 'v1.' || run.minor_version)),
    FALSE
))) = 0

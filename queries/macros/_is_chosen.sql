-- Whether --since, --until and --where leave this run, or this build.
-- uses: _has_label
CREATE OR REPLACE MACRO _is_chosen(run) AS
run.started_at >= getvariable('since')
AND run.started_at < getvariable('until')
AND len(list_filter(getvariable('wanted'), LAMBDA wanted: NOT _has_label(run, wanted))) = 0
AND len(list_filter(getvariable('unwanted'), LAMBDA unwanted: _has_label(run, unwanted))) = 0

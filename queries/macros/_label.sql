-- A label of a row of `runs`. Three of its columns choose and group runs as labels do.
CREATE OR REPLACE MACRO _label(run, name) AS CASE name
    WHEN 'version' THEN run.version
    WHEN 'host' THEN run.host
    WHEN 'minor_version' THEN run.minor_version::varchar
    WHEN 'result' THEN upper(map_extract_value(run.labels, name))
    ELSE map_extract_value(run.labels, name)
END

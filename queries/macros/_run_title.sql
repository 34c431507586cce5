-- What people call a run: its job, build and node or, outside a build, its name.
-- uses: _build_title, _node_name
CREATE OR REPLACE MACRO _run_title(run) AS if(
    run.labels['build'] IS NULL,
    run.run_name,
    concat_ws(', ', _build_title(run.labels['job'], run.labels['build']), _node_name(run))
)

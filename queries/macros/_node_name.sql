-- What people call the node of a run: the name in its pod's name, else its host.
CREATE OR REPLACE MACRO _node_name(run) AS coalesce(
    nullif(regexp_extract(run.path, '.*kube-apiserver-([^/_]+)(?:_|/(?:kube-api|logs))', 1), ''),
    run.host
)

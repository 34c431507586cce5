"""The least that a user would write for audit logs: one DuckDB statement. Takes LOGS and OUT."""

import sys

import duckdb

SQL = """
COPY (
    SELECT
        filename, auditID, stage, verb, requestURI.split_part('?', 1) AS url, userAgent,
        sourceIPs[1] AS client_ip, "user".username, unnest(objectRef), unnest(responseStatus),
        requestReceivedTimestamp, stageTimestamp,
        annotations['authorization.k8s.io/decision'] AS decision,
        annotations['apiserver.latency.k8s.io/etcd'] AS etcd,
        annotations['apiserver.latency.k8s.io/mutating-webhook'] AS webhook
    FROM read_ndjson($logs || '/**/*.log', filename = true, columns = {
        auditID: 'TEXT', stage: 'TEXT', verb: 'TEXT', requestURI: 'TEXT', userAgent: 'TEXT',
        sourceIPs: 'TEXT[]', "user": 'STRUCT(username TEXT)', annotations: 'MAP(TEXT, TEXT)',
        objectRef: 'STRUCT(
            apiGroup TEXT, resource TEXT, subresource TEXT, namespace TEXT, name TEXT
        )',
        responseStatus: 'STRUCT(code INT, message TEXT)',
        requestReceivedTimestamp: 'TIMESTAMP', stageTimestamp: 'TIMESTAMP'
    })
) TO $out (FORMAT parquet, COMPRESSION zstd)
"""

if __name__ == "__main__":
    with duckdb.connect(config={"preserve_insertion_order": False}) as connection:
        connection.execute(SQL, {"logs": sys.argv[1], "out": sys.argv[2]})

-- An address without its last part. The nodes of one control plane mostly share that.
CREATE OR REPLACE MACRO _network(host) AS regexp_replace(host, '[.:][0-9a-f]+$', '')

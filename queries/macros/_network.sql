-- An address without its last two parts. The nodes of one control plane mostly share that, even
-- with a subnet for each zone.
CREATE OR REPLACE MACRO _network(host) AS regexp_replace(host, '([.:][0-9a-f]*){2}$', '')

-- After this much silence, a server that does not find an old cluster is a new attempt. The
-- kubelet waits five minutes at most between two starts, and a night's wait is far longer.
CREATE OR REPLACE MACRO _longest_pause() AS INTERVAL 6 HOUR

-- From here a request has waited for something. It is etcd's own limit for slow work.
CREATE OR REPLACE MACRO _slow_ms() AS 100

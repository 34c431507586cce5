-- What people call a build: its job and its id. Zuul's long ids are known by their start.
CREATE OR REPLACE MACRO _build_title(job, build) AS
concat_ws(', ', job, regexp_replace(build, '^([0-9a-f]{8})[0-9a-f]{24}$', '\1'))

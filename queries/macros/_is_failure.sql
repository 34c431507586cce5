-- Whether a build's result is a failure. One that was aborted or skipped is none.
CREATE OR REPLACE MACRO _is_failure(result) AS
coalesce(regexp_matches(result, 'FAIL|ERROR|TIME.*OUT|RETRY_LIMIT|DISK_FULL|LOST'), FALSE)

-- The night of a time: 0 for the first 24 hours of the recent span, -1 for those before, and so on.
-- So a job that runs through midnight is not cut in two.
-- uses: _elapsed_s
CREATE OR REPLACE MACRO _night(moment) AS floor(_elapsed_s(
    getvariable('recent_from'), least(moment, getvariable('recent_end') - INTERVAL 1 MICROSECOND)
) / 86400)::bigint

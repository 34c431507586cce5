-- The time that is so many milliseconds earlier.
CREATE OR REPLACE MACRO _before(moment, ms) AS moment - to_microseconds((ms * 1000)::bigint)

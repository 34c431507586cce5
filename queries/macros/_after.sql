-- The time that is so many milliseconds later.
CREATE OR REPLACE MACRO _after(moment, ms) AS moment + to_microseconds((ms * 1000)::bigint)

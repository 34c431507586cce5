-- Slow requests that end at most this far apart were released together.
CREATE OR REPLACE MACRO _stall_gap_s() AS 0.01::DOUBLE

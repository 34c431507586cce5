-- Seconds from one time to another, exact to the microsecond.
CREATE OR REPLACE MACRO _elapsed_s(earlier, later) AS (epoch_us(later) - epoch_us(earlier)) / 1e6

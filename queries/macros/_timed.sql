-- The time that a delay's sign covers, in words.
CREATE OR REPLACE MACRO _timed(delay) AS
format('{:.1f} s (the longest {:.0f} ms)', delay.seconds, delay.longest_s * 1000)

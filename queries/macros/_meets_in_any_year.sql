-- Whether the times of `own` overlap a span, give or take some seconds, if one of them is moved by
-- whole years. Two more days allow for leap years.
CREATE OR REPLACE MACRO _meets_in_any_year(own, span, slack_s) AS
fmod(epoch(own.ended_at) - epoch(span.started_at) + slack_s + 172800, 31557600)
<= epoch(own.ended_at) - epoch(own.started_at) + epoch(span.ended_at) - epoch(span.started_at)
+ 2 * (slack_s + 172800)

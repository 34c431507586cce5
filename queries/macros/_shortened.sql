-- A message that is fit to quote, marked where it is cut.
CREATE OR REPLACE MACRO _shortened(message) AS
left(message, 200) || if(length(message) > 200, '...', '')

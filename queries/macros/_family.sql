-- The family of a milestone: what stands before its colon, or all of it.
CREATE OR REPLACE MACRO _family(milestone) AS split_part(milestone, ':', 1)

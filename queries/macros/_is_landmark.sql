-- Whether a milestone can end a phase, and is missed by name. The rules say which families can.
-- uses: _family
CREATE OR REPLACE MACRO _is_landmark(milestone) AS
NOT list_contains(getvariable('families_of_no_landmark'), _family(milestone))

-- What a query that pools runs groups by: their cohort under --by, and otherwise nothing.
CREATE OR REPLACE MACRO _split(cohort) AS if(getvariable('is_split'), cohort, '')

-- row: a family of milestones, and the first version that logs it
-- column family: what stands before the colon; `serving` and `priority_classes` have none
-- column minor_version: the first minor version whose log can show it
SELECT
    unnest(getvariable('families')) AS family,
    unnest(getvariable('families_since_minor')) AS minor_version

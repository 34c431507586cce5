-- row: a family of milestones, and the first version that logs it
-- column family: what stands before the colon; `serving` and `priority_classes` have none
-- column minor_version: the first minor version whose log can show it
SELECT
    unnest(['serving', 'priority_classes', 'resource', 'service', 'group']) AS family,
    unnest([0, 0, 0, 23, 27]) AS minor_version

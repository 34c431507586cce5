-- question: What has `nightly` raised, since when, and when was it fixed?
-- row: one finding, over all the nights on which it stood, the latest first
-- column job: its job
-- column finding: its kind
-- column subject: the phase, milestone or message
-- column since: the day on which it began
-- column raised_on: the first night that had it
-- column fixed_on: the first night that showed it to be fixed
-- column status: `standing`, `acknowledged`, `fixed`, `intended`, `worse` if a further change took
--   its place, or `lapsed` if it is no longer raised though nothing shows a fix
-- column last_night: the last night that had it
-- column baseline: the value before it began
-- column recent: the value on that last night
-- column unit: `s`, `share` or `runs`
-- column detail: its sentence on that night
-- column changed: the version or label that changed with it
-- column why: its cause in words
-- column acknowledged: the reason, if it was acknowledged then
-- column cohort: the clusters that were compared
-- column finding_id: as in `past_findings`
-- caveat: Only `nightly` keeps its findings. `check` and `report` do not.
WITH last_nights AS (
    SELECT
        *,
        min(night) OVER own AS raised_on
    FROM _past_findings
    WINDOW own AS (PARTITION BY finding_id)
    QUALIFY night = max(night) OVER own
),

endings AS (
    SELECT
        night,
        unnest(map_keys(endings)) AS finding_id,
        unnest(map_values(endings)) AS ending
    FROM stored_nights
    WHERE night <= getvariable('night')
)

SELECT
    own.job,
    own.finding,
    own.subject,
    own.since,
    own.raised_on,
    if(endings.ending = 'fixed', endings.night, NULL) AS fixed_on,
    coalesce(endings.ending, if(own.acknowledged IS NULL, 'standing', 'acknowledged')) AS status,
    own.night AS last_night,
    own.baseline,
    own.recent,
    own.unit,
    own.detail,
    own.changed,
    own.why,
    own.acknowledged,
    own.cohort,
    own.finding_id
FROM last_nights AS own
LEFT JOIN endings ON own.finding_id = endings.finding_id AND own.night < endings.night
WHERE coalesce(endings.night, getvariable('night')) >= getvariable('since')::date
QUALIFY row_number() OVER (PARTITION BY own.finding_id ORDER BY endings.night) = 1
ORDER BY own.raised_on DESC, own.cohort ASC, own.finding ASC, own.subject ASC

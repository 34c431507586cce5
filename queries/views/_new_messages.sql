-- row: a row of `_messages` of a recent run, whose like no run of its cohort's baseline prints
-- uses: _messages, _runs
WITH known AS (
    SELECT DISTINCT
        cohort,
        pattern
    FROM _messages
    WHERE period = 'baseline'
),

with_baseline AS (
    SELECT DISTINCT cohort FROM _runs
    WHERE cohort_period = 'baseline'
)

SELECT _messages.*
FROM _messages
ANTI JOIN known ON _messages.cohort = known.cohort AND _messages.pattern = known.pattern
SEMI JOIN with_baseline ON _messages.cohort = with_baseline.cohort

-- The stored tables as a user's SQL has them: the rows that are shown, with the few columns that
-- depend on an option or a setting.

-- column period: `recent`, `baseline`, or NULL for a run that is neither in its cohort
-- column cohort: the runs that it is compared with, such as `job=a, branch=main`
CREATE VIEW runs AS
SELECT
    * EXCLUDE (
        branch, build_type, is_gated, cohort, is_compared, is_shown, day_number, night,
        is_in_history, is_retired, number
    ),
    nullif(cohort, '') AS cohort
FROM _runs
WHERE is_shown;

-- column total_s: as in `bootstraps`
-- column cohort: the clusters that it is compared with
CREATE VIEW clusters AS
SELECT
    stored.*,
    _totals.total_s,
    runs.cohort
FROM stored_clusters AS stored
INNER JOIN runs ON stored.cluster_id = runs.run_id
LEFT JOIN _totals ON stored.cluster_id = _totals.cluster_id;

CREATE VIEW milestones AS
SELECT _milestones.* FROM _milestones
SEMI JOIN runs ON _milestones.cluster_id = runs.run_id;

-- column cohort: the builds that it is compared with
CREATE VIEW builds AS
SELECT
    * EXCLUDE (
        version, is_shown, cohort, period, is_in_history, night, counts, cluster_count, usual_type,
        state
    ),
    nullif(cohort, '') AS cohort
FROM _builds
WHERE is_shown;

-- column elapsed_s: seconds from the run's `started_at` to `ts`
CREATE VIEW events AS
SELECT
    stored.*,
    _elapsed_s(runs.started_at, stored.ts) AS elapsed_s
FROM stored_events AS stored
INNER JOIN runs ON stored.run_id = runs.run_id;

-- column elapsed_s: seconds from the run's `started_at` to `ts`
CREATE VIEW traces AS
SELECT
    stored.*,
    _elapsed_s(runs.started_at, stored.ts) AS elapsed_s
FROM stored_traces AS stored
INNER JOIN runs ON stored.run_id = runs.run_id;

CREATE VIEW trace_steps AS
SELECT stored.* FROM stored_trace_steps AS stored
SEMI JOIN runs ON stored.run_id = runs.run_id;

-- column elapsed_s: seconds from the run's `started_at` to `ts`
CREATE VIEW allocations AS
SELECT
    stored.*,
    _elapsed_s(runs.started_at, stored.ts) AS elapsed_s
FROM stored_allocations AS stored
INNER JOIN runs ON stored.run_id = runs.run_id;

-- column cohort: that of its cluster, else its own
CREATE VIEW component_logs AS
SELECT
    * EXCLUDE (shift, cohort, period, is_shown),
    nullif(cohort, '') AS cohort
FROM _logs
WHERE is_shown;

CREATE VIEW component_events AS
SELECT stored.* FROM stored_component_events AS stored
SEMI JOIN component_logs ON stored.log_id = component_logs.log_id;

CREATE VIEW requests AS
SELECT stored.* FROM stored_requests AS stored
SEMI JOIN component_logs ON stored.log_id = component_logs.log_id;

CREATE VIEW steps AS
SELECT stored.* FROM stored_steps AS stored
SEMI JOIN component_logs ON stored.log_id = component_logs.log_id;

CREATE VIEW pods AS
SELECT stored.* FROM stored_pods AS stored
SEMI JOIN component_logs ON stored.log_id = component_logs.log_id;

CREATE VIEW pulls AS
SELECT stored.* FROM stored_pulls AS stored
SEMI JOIN component_logs ON stored.log_id = component_logs.log_id;

-- --where chooses among these by their cohorts.
CREATE VIEW past_findings AS
SELECT * FROM _past_findings
WHERE night >= getvariable('since')::date;

-- A file is shown with its runs and logs, and always if it has none.
CREATE VIEW sources AS
WITH holdings AS (
    SELECT
        source_id,
        unnest(run_ids) AS run_id
    FROM stored_sources
),

chosen AS (
    SELECT holdings.source_id
    FROM holdings
    SEMI JOIN runs ON holdings.run_id = runs.run_id
    UNION
    SELECT holdings.source_id
    FROM holdings
    SEMI JOIN component_logs ON holdings.run_id = component_logs.log_id
)

SELECT stored.*
FROM stored_sources AS stored
LEFT JOIN chosen ON stored.source_id = chosen.source_id
WHERE stored.run_ids IS NULL OR chosen.source_id IS NOT NULL;

-- The rows of the table named `source`, with the time, file and line of the event that each one's
-- `run_id` and `seq` name. It is fast for a few rows.
CREATE MACRO located(source) AS TABLE
    WITH sought AS (
        SELECT * FROM query_table(source)
    )

    SELECT
        sought.*,
        stored_events.ts AS event_ts,
        stored_sources.path,
        stored_events.line_number
    FROM stored_events
    -- A join on one column lets the scan skip the other runs.
    SEMI JOIN sought AS own ON stored_events.run_id = own.run_id
    INNER JOIN sought ON stored_events.run_id = sought.run_id AND stored_events.seq = sought.seq
    INNER JOIN stored_sources ON stored_events.source_id = stored_sources.source_id;

-- row: one bootstrap's passage between two milestones of the chain, if it reached both, in order
-- column run_id: the run
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column duration_s: how long it took
-- column phase_number: its place in the chain
-- column seq: the event that ends it
-- column run_date: the date of the run
-- column period: the run's period
-- uses: arrivals, chain
WITH ends AS MATERIALIZED (
    SELECT
        arrivals.*,
        chain.phase_number
    FROM arrivals
    INNER JOIN chain ON arrivals.milestone = chain.to_milestone
)

SELECT
    later.run_id,
    chain.from_milestone,
    chain.to_milestone,
    round(later.elapsed_s - coalesce(earlier.elapsed_s, 0), 6) AS duration_s,
    chain.phase_number,
    later.seq,
    later.run_date,
    later.period
FROM ends AS later
LEFT JOIN ends AS earlier
    ON later.run_id = earlier.run_id AND later.phase_number = earlier.phase_number + 1
INNER JOIN chain ON later.phase_number = chain.phase_number
WHERE (later.phase_number = 1 OR earlier.run_id IS NOT NULL) AND duration_s >= 0

-- row: one bootstrap's passage between two milestones of `chain`, if it reached both, in order
-- column run_id: the run of `bootstraps`
-- column from_milestone: where the phase begins
-- column to_milestone: where it ends
-- column duration_s: how long it took
-- column phase_number: its place in the chain
-- column seq: the event that ends it; NULL if another server of the cluster logged that first
-- column run_date: the date of the run
-- column period: the run's period
-- column logged_by_run_id: the run that logged its end
-- column logged_by_seq: the event in that run
-- uses: _split_phases
SELECT
    run_id,
    from_milestone,
    to_milestone,
    duration_s,
    phase_number,
    if(logged_by_run_id = run_id, logged_by_seq, NULL) AS seq,
    run_date,
    period,
    logged_by_run_id,
    logged_by_seq
FROM _split_phases

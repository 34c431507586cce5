-- row: one of the given runs that ended fatally
-- param run_ids VARCHAR[]: the runs
-- column run_id: the run
-- column end_cause: as in `runs`
-- column last_words: what it ended with, and the words that show the cause
-- uses: _end_causes
SELECT
    run_id,
    end_cause,
    last_words
FROM _end_causes
WHERE list_contains($run_ids, run_id)

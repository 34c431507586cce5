-- row: a `[jobs.<name>]` of `bootlake.toml`
-- column job: its name
-- column chain: the milestones that end its phases, if they are pinned
-- column done: the milestone that ends `total_s`, if one is named
SELECT unnest(getvariable('job_settings'), recursive := TRUE)

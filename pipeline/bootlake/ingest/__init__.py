"""The batch job: plan tasks, read and parse them on an executor, and commit."""

-- Whether a value of `year_from` is a guess.
CREATE OR REPLACE MACRO _is_guess(year_from) AS year_from IN ('path', 'sidecar', 'mtime')

-- The logarithm of the number of ways to choose `k` of `n`.
CREATE OR REPLACE MACRO _log_choose(n, k) AS lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

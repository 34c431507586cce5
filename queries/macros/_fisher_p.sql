-- Fisher's exact test, one-sided: how likely it is by chance that `hits` of `size` have something,
-- where `other_hits` of `other_size` others do.
-- uses: _log_choose
CREATE OR REPLACE MACRO _fisher_p(hits, size, other_hits, other_size) AS least(1, list_sum(
    list_transform(range(hits, least(size, hits + other_hits) + 1), LAMBDA k: exp(
        _log_choose(size, k) + _log_choose(other_size, hits + other_hits - k)
        - _log_choose(size + other_size, hits + other_hits)
    ))
))

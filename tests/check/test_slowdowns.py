"""The rule of `slower`, on numbers."""

import numpy as np
import pytest
from pytest import approx
from scipy import signal, stats

from benchmarks.histories import TARGET, Change, Noise, job
from bootlake.check.detector import ALL, History, slowdowns
from bootlake.check.series import Series, stretches


def history(factors, runs=3, spread=0.05, phases=6, seed=1):
    """Phases of 10 s. `factors` gives, by phase, a factor for each night; -1 is the last night."""
    night_count = len(next(iter(factors.values())))
    rng = np.random.default_rng(seed)
    seconds = 10 * np.exp(rng.normal(0, spread, (night_count * runs, phases)))
    for phase, by_night in factors.items():
        seconds[:, phase] *= np.repeat(by_night, runs)
    return History(seconds, np.repeat(np.arange(-night_count, 0), runs), np.ones(phases, bool))


def found(history, **options):
    return {p: (s.shape, s.since) for p, s in slowdowns(history, **options).items()}


@pytest.mark.parametrize(
    ("factors", "since"),
    [
        ([1] * 30, None),
        ([1] * 29 + [1.5], -1),
        ([1] * 10 + [1.5] * 45, -45),
        ([1] * 20 + [1.11] * 10, None),
        ([1] * 20 + [1.2] * 10, -10),
        ([1] * 20 + [0.5] * 10, None),
        ([1] * 20 + [1.5] * 5 + [1], None),
        ([1] * 20 + [2] * 5 + [1.5] * 4, -9),
        ([1] * 20 + [1.5] * 9 + [2.2] * 3, -3),
        ([1] * 20 + [1.5] * 3 + [2.2] * 3, -6),
        ([2] * 30 + [1] * 8 + [1.5] * 2, -2),
        ([1] * 20 + [0.75] * 4 + [1] * 4, None),
        ([1] * 20 + [0.75] * 4 + [1], None),
        ([1] * 20 + [0.5] * 4 + [1] * 4, -4),
        ([1] * 20 + [1.5, 2], -2),
        ([1] * 40 + [9, 3, 20, 2, 5], -5),
        ([1] * 20 + [6, 6, 1.8], -3),
        ([1] * 10 + [2] * 10 + [1] * 3 + [1.5] * 3, -3),
        ([1] * 10 + [1.6] + [1] * 10 + [1.7], None),
        ([1] * 10 + [1.6] + [1] * 10 + [1.7] * 2, -2),
        ([1] * 10 + [1.6] + [1] * 10 + [2.5], -1),
        ([1] * 4 + [2], -1),
    ],
    ids=[
        "unchanged",
        "last night",
        "it stands for weeks",
        "too small",
        "large enough",
        "faster",
        "fixed",
        "half fixed",
        "a second step",
        "a second step soon after the first",
        "after a speed-up",
        "the end of a fast spell",
        "its first night",
        "a speed-up that is undone",
        "a second night that is worse",
        "erratic",
        "nearer to the old level, but not back",
        "after a fixed one",
        "a bad night like an earlier one",
        "two of them",
        "a far worse one",
        "a short history",
    ],
)
def test_step(factors, since):
    assert found(history({2: factors})) == ({2: ("step", since)} if since else {})


def nightly(*phases):
    """One cluster a night, from the seconds of each phase."""
    noise = np.random.default_rng(1).lognormal(0, 0.02, (len(phases[0]), len(phases)))
    return History(
        noise * np.transpose(phases), np.arange(-len(noise), 0), np.ones(len(phases), bool)
    )


@pytest.mark.parametrize("night_count", [2, 3, 7])
@pytest.mark.parametrize("other_count", [1, 2])
def test_old_speed_up_hides_no_step_in_a_short_chain(night_count, other_count):
    seconds = [11] * 20 + [6.3] * 28 + [12.7] * night_count
    made = nightly(seconds, *[[20] * len(seconds)] * other_count)
    assert found(made) == {0: ("step", -night_count)}


@pytest.mark.parametrize(
    ("seconds", "since"),
    [
        ([10] * 30 + [20], None),
        ([10] * 30 + [20] * 2, -2),
        ([20] * 25 + [14] * 10 + [10] * 10 + [15] * 3, -3),
        ([20] * 30 + [10] * 4 + [15] * 3, -3),
        ([10] * 20 + [0.2] * 4 + [10] * 6, None),
        ([10] * 20 + [0.2] * 4 + [10] * 10 + [15] * 3, -3),
        ([10, 10, 3, 10, 10, 10] * 6 + [15] * 3, -3),
        ([10] * 30 + [3] + [15] * 3, -3),
        ([40, 110, 40, 40, 110] * 8 + [110] * 2, None),
    ],
    ids=[
        "one night at double",
        "two of them",
        "after two speed-ups",
        "soon after a speed-up",
        "broken nights are over",
        "after broken nights",
        "among fast clusters",
        "right after a fast one",
        "two modes",
    ],
)
def test_step_at_one_cluster_a_night(seconds, since):
    made = nightly(seconds, *[[20] * len(seconds)] * 2)
    assert found(made) == ({0: ("step", since)} if since else {})


def test_phase_with_two_modes_is_named_when_both_double():
    assert list(found(nightly([40, 110, 40, 40, 110] * 8 + [80, 220, 80, 80, 220, 80, 220]))) == [0]


def test_step_after_all_phases_got_faster_is_compared_with_the_faster_nights():
    others = [20] * 30 + [10] * 13
    step = slowdowns(nightly(others[:-3] + [15] * 3, *[others] * 5))[0]
    assert (step.since, list(step.before)) == (-3, list(range(30, 40)))


def test_one_bad_cluster_is_no_excuse_for_two_slow_nights():
    others = [10] * 10 + [40] + [10] * 21
    assert found(nightly([10] * 30 + [20] * 2, others, others)) == {0: ("step", -2)}


@pytest.mark.parametrize(
    ("earlier", "is_stopped"),
    [
        ([10] * 10, True),
        ([10] * 20 + [40] + [10] * 20, True),
        ([20] * 30 + [10] * 5, True),
        ([10, 10, 20, 10, 10] * 8, False),
        ([7, 14, 10, 6, 16, 9, 12] * 6, False),
    ],
    ids=["steady", "one old stall", "after a speed-up", "two modes", "wide scatter"],
)
def test_one_run_at_double_fails_the_gate_if_that_is_far_outside_the_scatter(earlier, is_stopped):
    made = nightly([*earlier, 20], [20] * (len(earlier) + 1))
    assert list(found(made, is_gate=True)) == [0] * is_stopped


def test_one_run_with_all_phases_at_double_fails_the_gate():
    assert list(found(nightly(*[[10] * 20 + [20]] * 6), is_gate=True)) == [ALL]


def test_clusters_that_lack_every_phase_change_nothing():
    made = history({2: [1] * 30 + [1.5] * 3})
    made.seconds[:20] = made.seconds[-2] = np.nan
    assert found(made) == {2: ("step", -3)}


def test_step_names_the_clusters_on_either_side():
    step = slowdowns(history({2: [1] * 20 + [2] * 4 + [1.5] * 4}))[2]
    assert (list(step.before), list(step.now)) == (list(range(60)), list(range(72, 84)))


def test_p_is_the_weaker_of_the_two_tests_times_the_number_of_series():
    made = history({2: [1] * 20 + [3]})
    expected = stats.mannwhitneyu([2, 3, 4], -np.arange(60), alternative="greater").pvalue
    assert slowdowns(made)[2].p == approx(7 * expected)


@pytest.mark.parametrize(("usual_s", "expected"), [(0.9, []), (1.1, [2])])
def test_less_than_half_a_second_is_no_finding(usual_s, expected):
    made = history({2: [usual_s / 10] * 20 + [1.5 * usual_s / 10] * 3}, spread=0.02)
    assert list(found(made)) == expected


def test_drift_is_dated_from_its_start():
    made = history({2: [1] * 25 + [1.02**n for n in range(1, 26)]}, runs=10)
    step = slowdowns(made)[2]
    assert (step.shape, step.since) == ("drift", approx(-25, abs=1))
    assert (list(step.now), len(step.before)) == (list(range(470, 500)), approx(250, abs=10))


def test_drift_is_compared_with_the_nights_between_a_speed_up_and_its_start():
    made = history({2: [2] * 10 + [1] * 20 + [1.04**n for n in range(1, 21)]}, runs=10, spread=0)
    step = slowdowns(made)[2]
    assert (step.shape, step.since, list(step.before)) == ("drift", -20, list(range(100, 300)))


@pytest.mark.parametrize(("fast_count", "expected"), [(1, {2: ("step", -9)}), (2, {})])
def test_one_fast_cluster_is_no_fix(fast_count, expected):
    assert found(history({2: [1] * 30 + [1.6] * 8 + [1] * fast_count}, runs=1)) == expected


@pytest.mark.parametrize(
    ("slow_rows", "expected"),
    [
        ([-28, -21, -14, -3], {2: ("tail", -3)}),
        ([-14, -3], {}),
        ([*range(-300, 0, 8)], {}),
        ([-78, -77, -75, -71, -64, -63, -55, -51], {}),
        ([*range(-200, -190), *range(-60, -50), *range(-10, 0)], {}),
    ],
    ids=["new", "two are no tail", "old", "fixed", "whole bad nights"],
)
def test_tail(slow_rows, expected):
    made = history({2: [1] * 30}, runs=10)
    made.seconds[slow_rows, 2] *= 3
    assert found(made) == expected
    if expected:
        assert list(slowdowns(made)[2].now - 300) == slow_rows


@pytest.mark.parametrize("phases", [2, 3, 6])
def test_all_phases_are_one_finding(phases):
    made = history(dict.fromkeys(range(phases), [1] * 20 + [1.4] * 3), phases=phases)
    assert found(made) == {ALL: ("step", -3)}


def test_phase_that_is_slower_than_all_the_others_is_named_too():
    factors = dict.fromkeys(range(6), [1] * 20 + [1.4] * 3) | {2: [1] * 20 + [3] * 3}
    assert list(found(history(factors))) == [ALL, 2]


@pytest.mark.parametrize(("phases", "slow"), [(1, 1), (2, 1), (4, 2), (6, 3), (6, 4), (9, 6)])
def test_several_slow_phases_are_each_named(phases, slow):
    made = history(dict.fromkeys(range(slow), [1] * 20 + [2] * 3), phases=phases)
    assert sorted(found(made)) == list(range(slow))


def test_phase_is_no_slower_because_the_others_got_faster():
    assert found(history(dict.fromkeys(range(5), [1] * 20 + [0.5] * 5))) == {}


def test_slow_and_fast_hosts_hide_nothing_and_a_timer_does_not_follow_them():
    made = history(dict.fromkeys((0, 1), [1] * 30 + [1.25] * 5), runs=1, spread=0.03, phases=9)
    made.seconds[:, 1:] *= np.random.default_rng(2).lognormal(0, 0.4, (35, 1))
    assert list(found(made)) == [0, 1]


@pytest.mark.parametrize(
    ("earlier", "other", "last", "is_gate", "expected"),
    [
        (1, 1, [6], False, False),
        (1, 1, [7.5], False, True),
        (6, 1, [7.5], False, False),
        (1, 6, [7.5], False, False),
        (1, 4.5, [7.5], False, True),
        (1, 1, [1.6, 1.6], False, False),
        (1, 1, [2, 2], False, True),
        (1, 1, [1.6], True, False),
        (1, 1, [2], True, True),
        (1, 2.5, [2], True, True),
        (2.5, 1, [2], True, False),
    ],
)
def test_one_or_two_clusters_must_be_far_beyond_the_history(
    earlier, other, last, is_gate, expected
):
    factors = {2: [1] * 5 + [earlier] + [1] * 6 + last, 4: [1, other] + [1] * (10 + len(last))}
    made = history(factors, runs=1, spread=0.02)
    assert (2 in found(made, is_gate=is_gate)) == expected


@pytest.mark.parametrize(("night_count", "expected"), [(6, {}), (7, {2: ("step", -1)})])
def test_one_cluster_takes_seven_before_it(night_count, expected):
    assert found(history({2: [1] * night_count + [10]}, runs=1)) == expected


def test_retries_that_fall_together_are_no_step():
    made = history({2: [2.2 if night % 7 == 3 else 1 for night in range(40)] + [2.2] * 3}, runs=1)
    assert found(made) == {}


def test_gate_holds_a_change_to_what_the_job_takes_now():
    slow_job = [1] * 20 + [2] * 5
    assert found(history({2: [*slow_job, 2]}), is_gate=True) == {}
    assert found(history({2: [*slow_job, 3]}), is_gate=True) == {2: ("step", -1)}


@pytest.mark.parametrize(
    ("factors", "expected"),
    [([1, 1, 6], []), ([1, 1, 10], [2]), ([1, 3, 1, 3, 1], [2]), ([1, 2, 1, 2, 1], [])],
)
def test_gate_fails_on_a_few_far_ones_among_normal_clusters(factors, expected):
    made = history({2: [1] * 10}, runs=len(factors), spread=0.02)
    made.seconds[-len(factors) :, 2] *= factors
    assert list(found(made, is_gate=True)) == expected


def test_two_clusters_are_enough_for_the_rank_sum_test_only_at_a_gate():
    made = history({2: [1] * 30 + [1.7]}, runs=2)
    assert (found(made), found(made, is_gate=True)) == ({}, {2: ("step", -1)})


def test_spike_of_a_short_phase_is_no_excuse_for_a_long_one():
    made = history({2: [3] * 20 + [30], 4: [0.1, 1] + [0.1] * 19}, runs=1)
    assert list(found(made)) == [2]


@pytest.mark.parametrize("night_count", [5, 12, 30])
def test_one_slow_host_of_three_stands_as_a_tail(night_count):
    made = history({2: [1] * (20 + night_count)}, spread=0.1)
    made.seconds[60::3, 2] *= 3
    assert found(made) == {2: ("tail", -night_count)}


@pytest.mark.parametrize(("earlier", "later", "is_found"), [(4, 4, 1), (4, 3, 1), (4, 2, 0)])
def test_step_after_only_a_few_clusters(earlier, later, is_found):
    made = history({2: [1] * earlier + [10] * later}, runs=1)
    assert found(made) == ({2: ("step", -later)} if is_found else {})


def test_lacking_phases_and_clusters():
    made = job(3, 3, Noise(is_uneven=True)).changed(Change(2)).until(4)
    assert list(found(made)) == [TARGET]


def test_identical_durations():
    assert found(history({2: [1] * 9}, spread=0)) == {}
    assert found(history({2: [1] * 8 + [2]}, spread=0)) == {2: ("step", -1)}
    assert found(history({2: [0] * 8 + [1]}, spread=0)) == {2: ("step", -1)}


@pytest.mark.parametrize(
    ("noise", "runs", "most"),
    [(Noise(), 1, 1), (Noise(freedom=4), 3, 1), (Noise(spell_spread=0.08), 10, 3)],
    ids=["normal", "heavy tails", "spells"],
)
def test_unchanged_jobs_seldom_raise_an_alarm(noise, runs, most):
    assert sum(bool(found(job(seed, runs, noise).until(1))) for seed in range(30)) <= most


@pytest.mark.parametrize(("runs", "factor", "night"), [(1, 1.5, 7), (3, 1.25, 7), (10, 1.25, 3)])
def test_small_steps_are_mostly_found(runs, factor, night):
    jobs = (job(seed, runs).changed(Change(factor)).until(night) for seed in range(20))
    shapes = [{phase: shape for phase, (shape, _) in found(each).items()} for each in jobs]
    assert shapes.count({TARGET: "step"}) >= 16


@pytest.mark.parametrize(
    ("levels", "cuts"),
    [
        ([0] * 5 + [99], []),
        ([0] * 5 + [99] * 2, [5]),
        ([0] * 5 + [99] * 2 + [0] * 5, []),
        ([0] * 5 + [99] * 3 + [0] * 5, [5, 8]),
        ([0] * 5 + [1.8] * 3, []),
        ([0] * 5 + [1.95] * 3, [5]),
    ],
)
def test_stretches(levels, cuts):
    made = stretches(np.array(levels, float), np.ones(len(levels)))
    assert [each.start for each in made] == [0, *cuts]


def test_series_tells_the_scatter_of_clusters_from_that_of_nights():
    rng, nights = np.random.default_rng(1), np.repeat(np.arange(400), 10)
    series = Series.of(rng.normal(0, 0.2, 4000) + rng.normal(0, 0.05, 400)[nights], nights, 1)
    variances, freedom = series.scatter(apart=False)
    assert series.spread == approx(0.2, 0.03) and 400 < freedom < 4000
    assert [series.variances[0], variances[0]] == approx([0.2**2 / 10 + 0.05**2] * 2, 0.15)


@pytest.mark.parametrize("sign", [1, -1])
def test_odd_cluster_moves_its_night_by_two_spreads_at_most(sign):
    values = np.zeros(30)
    values[-2] = 5 * sign
    series = Series.of(values, np.repeat(np.arange(10), 3), 1)
    assert series.levels[-1] == approx(sign * 2 * series.spread / 3)


def test_series_measures_spells():
    spells = signal.lfilter([0.6], [1, -0.8], np.random.default_rng(1).normal(0, 0.05, 8000))
    noise = np.random.default_rng(2).normal(0, 0.1, 8000)
    series = Series.of(spells + noise, np.arange(8000), 1)
    variance, error = series.spells(np.ones(8000, bool))
    assert variance == approx(0.05**2, 0.12)
    assert error == approx((0.05**2 + 0.1**2) / 0.8 / 8000**0.5, 0.1)

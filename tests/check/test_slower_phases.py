"""Which phase is slower, since when and against what, in jobs whose own work is known.

Each milestone waits for some others, and then takes its own time. Only a change of that is a fault.
"""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from bootlake.check.answers import add_chain
from bootlake.check.chain import Phase
from bootlake.check.cohorts import Cohort, rows_and_columns
from bootlake.check.finding import Finding
from bootlake.check.slower import slower
from bootlake.config import Config
from logs import day

IN_A_ROW = {"a": "", "b": "a", "c": "b"}
SEEDS = range(3)


def cohort(waits_for, nights, seed, *, clusters=3, is_gate=False):
    """`nights` has the seconds of work by milestone. Hosts and work vary by a few percent."""
    rng, cases, reached = np.random.default_rng(seed), [], []
    for night, work in enumerate(nights, 1 - len(nights)):
        for _ in range(clusters):
            times, pace = {}, rng.normal(1, 0.02)
            for name, earlier in waits_for.items():
                start = max((times[each] for each in earlier), default=0)
                times[name] = start + work[name] * pace * rng.normal(1, 0.03)
            reached.append(times)
            period = "recent" if night == 0 else "baseline" if night >= -14 else None
            cases.append(
                {"id": str(len(cases)), "place": len(cases), "night": night, "period": period}
                | {"day_number": -night, "started_at": day(night), "minor_version": 30}
                | dict.fromkeys(("counts", "is_bootstrap", "can_lack"), True)
                | dict.fromkeys(("is_old", "is_fatal", "has_failed"), False)
                | dict.fromkeys(("cohort", "job", "change", "fatal_run_id"))
                | {"logged_s": 999, "whole_s": 999, "hidden_s": 0, "node_families": ["ready"]}
            )
    made = Cohort(
        Config(), is_gate, *rows_and_columns(pl.DataFrame(cases, infer_schema_length=None))
    )
    made.reached = {name: np.array([each[name] for each in reached]) for name in waits_for}
    add_chain(made, 14)
    return made


def history(work, *spells):
    """Each spell is a number of nights, and what changes with its first."""
    nights = []
    for count, change in spells:
        work = work | change
        nights += [work] * count
    return nights


def said(made):
    return [each.subject if isinstance(each, Finding) else each.reason for each in slower(made)]


# What waits for what, the seconds of work, what changes, and the phases that are slower for it.
SIDE_BY_SIDE = {
    "one branch and the trunk are quicker": (
        {"a": "", "b": "a", "c": "a"},
        {"a": 40, "b": 35, "c": 48},
        {"a": 25, "b": 10},
        [],
    ),
    "a slow branch is passed by another": (
        {"a": "", "b": "", "c": "a"},
        {"a": 10, "b": 45, "c": 48},
        {"a": 36},
        ["start -> a"],
    ),
    "and its next part is slower too": (
        {"a": "", "b": "", "c": "a"},
        {"a": 10, "b": 45, "c": 48},
        {"a": 36, "c": 80},
        ["start -> a", "b -> c"],
    ),
    "all else is quicker by as much": (
        {"a": "", "b": "a", "c": "b", "d": "c"},
        {"a": 90, "b": 30, "c": 30, "d": 20},
        {"a": 60, "b": 20, "c": 20, "d": 40},
        ["c -> d"],
    ),
}


@pytest.mark.parametrize("name", SIDE_BY_SIDE)
@pytest.mark.parametrize("age", [2, 5, 12])
def test_only_the_phase_whose_own_work_grew_is_slower(name, age):
    waits_for, work, change, expected = SIDE_BY_SIDE[name]
    nights = history(work, (25, {}), (age, change))
    assert [said(cohort(waits_for, nights, seed)) for seed in SEEDS] == [expected] * len(SEEDS)


@pytest.mark.parametrize("age", range(1, 7))
def test_first_nights_of_a_quicker_branch_get_no_note(age):
    nights = history({"a": 28, "b": 33}, (45, {}), (age, {"a": 6}))
    assert said(cohort({"a": "", "b": ""}, nights, 0, clusters=1)) == []


@pytest.mark.parametrize("age", [1, 4, 16])
def test_slowdown_after_a_speed_up_is_not_put_down_to_an_earlier_phase(age):
    spells = (20, {}), (5, {"b": 40}), (5, {"a": 30}), (age, {"c": 40})
    nights = history({"a": 20, "b": 60, "c": 20}, *spells)
    assert said(cohort(IN_A_ROW, nights, age)) == ["start -> a", "b -> c"]


@pytest.mark.parametrize("age", [2, 5, 10])
def test_large_inherited_delay_does_not_cover_a_small_one_of_its_own(age):
    nights = history({"a": 10, "b": 45, "c": 48}, (25, {}), (4, {"a": 100}), (age, {"c": 70}))
    found = said(cohort({"a": "", "b": "", "c": "a"}, nights, age))
    assert sorted(subject[-1] for subject in found) == ["a", "c"]


@pytest.mark.parametrize("seed", SEEDS)
def test_slowdown_that_uses_up_last_weeks_speed_up_is_found(seed):
    nights = history({"a": 50, "b": 20, "c": 9}, (20, {}), (6, {"a": 30}), (3, {"b": 40}))
    assert said(cohort(IN_A_ROW, nights, seed)) == ["a -> b"]


@pytest.mark.parametrize("age", [2, 10, 20])
def test_later_speed_up_that_makes_up_for_a_slowdown_is_no_fix(age):
    nights = history({"a": 60, "b": 40, "c": 10}, (15, {}), (6, {"b": 80}), (age, {"a": 20}))
    assert said(cohort(IN_A_ROW, nights, age)) == ["a -> b"]


@pytest.mark.parametrize(("good_nights", "fixed_s"), [(1, 40), (2, 40), (3, 40), (4, 40), (3, 36)])
def test_fixed_slowdown_is_not_usual_and_excuses_no_relapse(good_nights, fixed_s):
    spells = (15, {}), (12, {"b": 80}), (good_nights, {"b": fixed_s})
    work = {"a": 6, "b": 40, "c": 10}
    fixed = cohort(IN_A_ROW, history(work, *spells), good_nights)
    assert said(fixed) == []
    assert fixed.usual_s(Phase("a", "b")) == approx(40, rel=0.03)
    assert fixed.usual_s(fixed.total) == approx(56, rel=0.03)
    for is_gate in (False, True):
        again = history(work, *spells, (1, {"b": 80}))
        assert said(cohort(IN_A_ROW, again, good_nights, is_gate=is_gate)) == ["a -> b"]


@pytest.mark.parametrize("age", [1, 2, 5])
@pytest.mark.parametrize(("good_nights", "relapse_s"), [(2, 80), (1, 130)])
def test_relapse_keeps_its_own_date_and_the_old_usual_time(age, good_nights, relapse_s):
    spells = (15, {}), (12, {"b": 80}), (good_nights, {"b": 40}), (age, {"b": relapse_s})
    (finding,) = slower(cohort(IN_A_ROW, history({"a": 6, "b": 40, "c": 10}, *spells), age))
    assert finding.since == day(1 - age).date()
    assert finding.values == approx((40, relapse_s), rel=0.06)


@pytest.mark.parametrize("seed", SEEDS)
def test_quick_weekends_do_not_make_a_usual_change_slow(seed):
    nights = [{"a": 6, "b": 20 if n % 7 < 2 else 40, "c": 10} for n in range(24)]
    assert said(cohort(IN_A_ROW, nights, seed, is_gate=True)) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_jump_after_a_creep_has_the_date_of_the_jump(seed):
    nights = [{"a": 6, "b": 40 * (1 + n / 50) * (6 if n >= 22 else 1), "c": 10} for n in range(25)]
    (finding,) = slower(cohort(IN_A_ROW, nights, seed))
    assert finding.since == day(-2).date()


def test_far_worse_night_is_noted_though_a_slowdown_stands():
    nights = history({"a": 6, "b": 40, "c": 10}, (15, {}), (14, {"b": 60}), (1, {"b": 200}))
    finding, note = said(cohort(IN_A_ROW, nights, 0, clusters=1))
    assert finding == "a -> b"
    assert note.startswith("a -> b took ")
    assert float(note.split()[4]) == approx(200, rel=0.1)
    assert said(cohort(IN_A_ROW, nights[:-1], 0, clusters=1)) == ["a -> b"]

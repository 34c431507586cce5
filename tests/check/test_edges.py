"""The edges of each rule, on cohorts that are made without a store."""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

from bootlake.check.chain import pinned_chain
from bootlake.check.cohorts import Cohort, rows_and_columns
from bootlake.check.finding import Finding
from bootlake.check.judging import outcomes
from bootlake.config import Config
from bootlake.query.selection import select
from logs import day


def cohort(nights, *, is_gate=False, **seconds):
    """Each word is a night, and each letter a cluster with a build of its own.

    `.` is healthy, `c` crashed, `f` a failed build, `m` lacks the milestone m and `n` the milestone
    n, `w` prints a warning, `b` is over its budget, and `s` is slow. A capital's build failed too.
    """
    words = nights.split()
    rows = [
        {"id": f"{place}.{n}", "night": place - len(words) + 1, "letter": letter}
        for place, word in enumerate(words)
        for n, letter in enumerate(word)
    ]
    made = Cohort(Config(budgets={"b": 9}), is_gate, chain=pinned_chain(["a"]))
    cases, times = [], []
    for number, row in enumerate(rows):
        letter, night = row["letter"].lower(), row["night"]
        period = "recent" if night == 0 else "baseline" if night >= -14 else None
        row |= {"period": period, "started_at": day(night), "change": None, "counts": True}
        row |= {"labels": json.dumps({}), "build_id": "b" + row["id"], "minor_version": 30}
        case = {"place": number, "job": None, "is_bootstrap": True, "can_lack": True, "whole_s": 0}
        case |= {"is_old": night < -60, "is_fatal": letter == "c", "has_failed": letter == "c"}
        case |= {"cohort": "", "day_number": -night, "logged_s": 0, "hidden_s": 0}
        case |= {"node_families": ["ready"], "fatal_run_id": row["id"] * (letter == "c")}
        cases.append(row | case)
        outcome = "failed" if letter == "f" or row["letter"].isupper() else "passed"
        build = {"id": row["build_id"], "has_log": True, "cluster_count": 1, "is_unread": False}
        made.every_build.append(row | build | {"outcome": outcome})
        made.runs[period] = {}
        times.append(
            {"a": seconds.get(letter, 10) + number % 3 / 10, "b": 10 if letter == "b" else 9}
            | {name: np.nan if letter == name else 1 for name in "mn"}
        )
    made.cases, made.columns = rows_and_columns(pl.DataFrame(cases, infer_schema_length=None))
    made.reached = {name: np.array([each[name] for each in times], float) for name in "abmn"}

    def having(letter):
        return [row for row in rows if row["letter"].lower() == letter]

    if printers := having("w"):
        prints = [{"id": row["id"], "run_id": row["id"], "seq": 1} for row in printers]
        message = {"subject": "w", "severity": "warning", "first_night": printers[0]["night"]}
        made.messages.append(message | {"prints": prints})
    return made


def said(nights, **options):
    return list(outcomes(cohort(nights, **options), select()))


def told(nights, **options):
    """Each finding with its first night, and each kind with a note."""
    return [
        (each.finding, each.onset) if isinstance(each, Finding) else each.finding
        for each in said(nights, **options)
    ]


QUIET, QUIET3 = ". " * 14, "... " * 14


@pytest.mark.parametrize(
    ("nights", "expected"),
    [
        (". " * 9 + ".", ["fatal", "missing", "new_message"]),
        (". " * 10 + ".", []),
        (". " * 6 + ".", ["fatal", "missing", "slower", "new_message"]),
        (".. .. .. .....", ["new_message"]),
        (".. ...", ["fatal", "missing", "slower", "new_message"]),
        (QUIET + "m", ["missing"]),
        (QUIET3 + ".m.", ["missing"]),
        ("m.. " + "... " * 13 + ".m.", []),
        ("m " + ". " * 13 + "m", ["missing"]),
        ("m . . m " + ". " * 10 + "m", []),
        (QUIET + "m m", [("missing", -1)]),
        (QUIET * 2 + "m " * 13, [("missing", -12)]),
        (QUIET * 2 + "m " * 16, [("missing", -15)]),
        ("m " * 40 + QUIET + "m " * 20, [("missing", -19)]),
        (QUIET + "m " * 20 + QUIET + "m " * 20, [("missing", -19)]),
        (QUIET + "m " * 20 + ". " + "m " * 20, [("missing", -40)]),
        (QUIET3 + "mmm " * 3 + "... " * 5 + "mmm", [("missing", 0)]),
        (QUIET3 + "ccc " * 26 + "... " * 2 + "ccc ccc", [("fatal", -1)]),
        (QUIET + "m m m . . . . . m", ["missing"]),
        (QUIET + "m m m . . . . . m m", [("missing", -1)]),
        ("f " * 10 + ". f f f", [("failing", -13)]),
        (QUIET + "m " * 30 + ". .", []),
        ("f f f f f", ["fatal", "missing", "slower", ("failing", -4), "new_message"]),
        ("f . f f . f f . f . f f f f f", [("failing", -4)]),
        (QUIET + "f", ["failing"]),
        ("f " + ". " * 13 + "f", ["failing"]),
        ("f . . f " + ". " * 10 + "f", []),
        (QUIET3 * 2 + "c.. " * 15, [("fatal", -14)]),
        (QUIET3 * 2 + "c.. " * 40, [("fatal", -39)]),
        (QUIET3 + "CCC", [("fatal", 0)]),
        (QUIET3 + "MMM", [("missing", 0)]),
        (QUIET3 + "mmm mmm MMM", [("missing", -2), ("failing", 0)]),
        (QUIET3 + "mmm MMM", [("missing", -1)]),
        ("...... " * 14 + "cccfff", [("fatal", 0), ("failing", 0)]),
        ("...... " * 14 + "mmmnnn", [("missing", 0)] * 2),
        (QUIET3 + "w..", [("new_message", 0)]),
        (QUIET3 + "w.. ...", []),
        (QUIET3 + "w.. ... ... w..", []),
        ("... " * 3 + "w.. " * 5, [("new_message", -4)]),
        ("... " * 2 + "w.. " * 5, []),
        ("... " * 2 + "www " * 5, [("new_message", -4)]),
        (QUIET + "b . b b b", [("budget", -2)]),
        (QUIET + "b .", []),
    ],
)
def test_check(nights, expected):
    assert told(nights) == expected


@pytest.mark.parametrize(
    ("nights", "expected"),
    [
        (QUIET + "c", ["fatal"]),
        ("c " + ". " * 13 + "c", ["fatal"]),
        ("c c " + ". " * 12 + "c", []),
        ("m " + ". " * 13 + "m", []),
        ("c " + ". " * 13 + "ccc", ["fatal"]),
        (". " * 5 + "m", ["missing"]),
        (". " * 4 + "m", []),
        (". " * 12 + "m m m", []),
        (QUIET3 + "ccc " * 3 + "... " * 5 + "c", ["fatal"]),
        (". " * 12 + "w w w", []),
    ],
)
def test_gate(nights, expected):
    found = said(nights, is_gate=True)
    assert [each.finding for each in found if isinstance(each, Finding)] == expected


@pytest.mark.parametrize(
    ("nights", "slow_s", "expected"),
    [
        (QUIET + "s", 14, []),
        (QUIET + "s", 16, ["slower"]),
        (QUIET3 + ".s.", 60, []),
        (QUIET3 + ".s.", 70, ["slower"]),
        ("s.. " + "... " * 13 + ".s.", 70, []),
        ("s . . " * 5 + "s", 20, []),
    ],
)
def test_slow_night_that_can_be_chance_gets_a_note(nights, slow_s, expected):
    assert told(nights, s=slow_s) == expected


def test_words_and_examples():
    [slower] = said(QUIET3 + "sss", s=20.1)
    assert slower.detail == "start -> a takes 20.2 s, up from 10.1 s (+100%)"
    assert (slower.run_id, slower.since) == ("14.1", date(2026, 5, 28))
    [fatal] = said(QUIET3 + "cc. .c.")
    assert (fatal.run_id, fatal.run_counts, fatal.values) == ("15.1", (39, 6), (0, 0.5))
    [failing] = said(QUIET3 + "ff. .f.")
    assert failing.build_id == "b15.1"
    lost, _ = said("...... " * 14 + "mmmnnn")
    assert lost.run_id == "14.2" and lost.values == (1, 0.5)
    assert lost.p_value == approx(2 * stats.fisher_exact([[3, 3], [0, 84]], "greater").pvalue)
    assert said(". . . . .")[0].reason.endswith("4 in the baseline, which needs 6 more)")


def test_missing_counts_clusters_and_what_is_lost_with_it():
    made = cohort(QUIET3 + "mm. mmm")
    made.reached["later"] = made.reached["m"] + 1
    [lost] = outcomes(made, select())
    assert lost.detail == (
        "1 of 6 recent clusters reached m, against 39 of 39 before; "
        "1 more milestone is lost with it"
    )


@pytest.mark.parametrize(("minor_version", "finding_count"), [(27, 1), (26, 0)])
def test_only_a_version_that_has_the_milestone_can_lack_it(minor_version, finding_count):
    made = cohort(QUIET3 + "mmm")
    made.reached["group:m"] = made.reached.pop("m")
    made.columns["minor_version"] = np.r_[made.columns["minor_version"][:-3], [minor_version] * 3]
    assert len(list(outcomes(made, select()))) == finding_count


def test_budget_counts_clusters():
    [over] = said(QUIET3 + "b.b")
    assert (over.run_counts, over.values) == ((42, 3), (9, 10))
    assert over.detail.startswith("2 of 3 recent clusters reached b after its budget of 9 s")

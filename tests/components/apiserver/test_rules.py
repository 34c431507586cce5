"""Kinds, subjects, and how a run ends."""

from datetime import timedelta

import polars as pl
import pytest

from bootlake.components.apiserver.meanings import meanings
from bootlake.components.apiserver.recognition import MARKERS
from bootlake.components.apiserver.rules import KINDS, MILESTONE_FAMILIES, PARSER_VERSION, RULES
from logs import CREATED, SERVING, START, log, write
from stores import ingested, table


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.kind)
def test_rule_matches_its_samples(rule):
    found = meanings(pl.Series(list(rule.samples)))
    assert found.select("kind", "subject").rows() == [(rule.kind, s) for s in rule.samples.values()]
    if rule.apiserver_only:  # or the search that precedes parsing would pass the file by
        assert all(any(marker in text.encode() for marker in MARKERS) for text in rule.samples)


@pytest.mark.parametrize(
    "message",
    [
        "Version: unknown",
        "saw Serving securely on x",
        '"[graceful-termination] waiting for shutdown"',
    ],
)
def test_lookalikes_are_other(message):
    assert meanings(pl.Series([message]))["kind"].item() == "other"


@pytest.mark.parametrize(
    ("ending", "end_kind"),
    [
        ("panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n", "fatal"),
        ("Error: context deadline exceeded\n", "fatal"),
        ("error: connection closed\n", "unknown"),
        (log((2, "E Observed a panic: x\ngoroutine 7 [running]:\nf()"), version=None), "unknown"),
    ],
)
def test_how_a_run_ends(ending, end_kind):
    assert table(ingested(log() + ending), "runs")["end_kind"].item() == end_kind


def test_address_that_is_cut_off_is_not_an_allocation():
    lake = ingested(
        log((1, '"allocated clusterIPs" service="a/b" clusterIPs={"IPv4":"10.96.0.1'))[:-1]
    )
    assert table(lake, "allocations").is_empty()
    assert "cut off" in table(lake, "sources")["reason"].item()


@pytest.mark.slow
def test_new_family_of_milestones_is_one_rule(release, lake):
    release.replace(
        "components/apiserver/rules.py",
        "RULES = (",
        'RULES = (Rule("lit", "", ("^Lit ",), {}, r"Lit (\\S+)", Milestone("serving_lamp", 30)),',
    )
    for day, version in enumerate(["v1.30.3"] * 4 + ["v1.29.0"]):
        lamp = [(9, "Lit red")] if version == "v1.30.3" else []
        records = [(2, SERVING), (2, CREATED), *lamp, (99, "idle")]
        write(f"logs/{day}.log", log(*records, start=START + timedelta(day), version=version))
    release.run("ingest", "logs", "--store", lake.path)

    def rows(name, *columns):
        found = release.rows("query", name, "--store", lake.path)
        return [tuple(row[column] for column in columns) for row in found]

    assert rows("milestone_times", "milestone", "reached", "missed", "unobserved", "p50_s") == [
        ("serving", 5, 0, 0, 2),
        ("serving_lamp:red", 4, 0, 1, 9),
    ]
    assert rows("phase_times", "to_milestone", "p50_s") == [("serving", 2), ("serving_lamp:red", 7)]
    assert rows("addons", "addon") == []


@pytest.mark.slow
def test_readers_say_that_stored_runs_lack_newer_rules_until_a_reparse(release, copy):
    release.replace(
        "components/apiserver/rules.py",
        f"PARSER_VERSION = {PARSER_VERSION}",
        f"PARSER_VERSION = {PARSER_VERSION + 1}",
    )
    store, remark = ("--store", copy.path), "older rules; `bootlake store reparse`"
    assert release.run("query", "milestone_times", *store).stderr.count(remark) == 1
    assert release.run("store", "info", *store).stderr.count(remark) == 1
    release.run("store", "reparse", *store)
    assert remark not in release.run("query", "milestone_times", *store).stderr


def test_kinds_and_families_are_declared_once():
    assert len(set(KINDS)) == len(KINDS)
    names = [each.family for each in MILESTONE_FAMILIES]
    assert len(set(names)) == len(names) and ":" not in "".join(names)

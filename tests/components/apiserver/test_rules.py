"""Kinds, subjects, and how a run ends."""

from datetime import timedelta

import polars as pl
import pytest

from bootlake.components import COMPONENTS, MILESTONE_FAMILIES
from bootlake.components.apiserver.rules import RULES
from bootlake.components.messages import meanings
from logs import CREATED, SERVING, START, log, write
from stores import apart, each_ingested, files, ingested, table


@pytest.mark.parametrize("component", [x for x in COMPONENTS if x.rules], ids=lambda x: x.name)
def test_rules_match_their_samples(component):
    samples = {text: (rule, s) for rule in component.rules for text, s in rule.samples.items()}
    found = meanings(pl.Series(list(samples)), component.rules)
    assert found["kind", "subject"].rows() == [(rule.kind, s) for rule, s in samples.values()]
    for text, (rule, _) in samples.items():
        if rule.is_marker:  # or the search that precedes parsing would pass the file by
            assert any(marker in text.encode() for marker in component.markers)


@pytest.mark.parametrize(
    "message",
    [
        "Version: unknown",
        "saw Serving securely on x",
        '"[graceful-termination] waiting for shutdown"',
    ],
)
def test_lookalikes_are_other(message):
    assert meanings(pl.Series([message]), RULES)["kind"].item() == "other"


def test_how_a_run_ends():
    expected = {
        "panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n": "fatal",
        "Error: context deadline exceeded\n": "fatal",
        "error: connection closed\n": "unknown",
        log((2, "E Observed a panic: x\ngoroutine 7 [running]:\nf()"), version=None): "unknown",
    }
    found = each_ingested(apart(log() + ending for ending in expected))
    assert [table(own, "runs")["end_kind"].item() for own in found] == list(expected.values())


def test_address_that_is_cut_off_is_not_an_allocation():
    lake = ingested(
        log((1, '"allocated clusterIPs" service="a/b" clusterIPs={"IPv4":"10.96.0.1'))[:-1]
    )
    assert table(lake, "allocations").is_empty()
    assert "cut off" in table(lake, "sources")["reason"].item()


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


def test_newer_rule_reaches_stored_runs_by_itself(release, copy):
    release.replace(
        "components/apiserver/rules.py",
        "RULES = (",
        'RULES = (Rule("go", "", ("^Golang settings",), {}, milestone=Milestone("go", 0, False)),',
    )
    store, before = ("--store", copy.path), files(copy)

    done = release.run("query", "milestone_times", *store, "--format", "csv")
    assert "\ngo,5,0," in done.stdout and files(copy) == before
    assert "reparsed for this command alone" in done.stderr
    assert "reparsing" in release.run("store", "label", "002", "a=b", *store).stderr
    assert table(copy, "milestones").filter(milestone="go").height == 5
    assert release.run("sql", "SELECT 1", *store).stderr == ""


def test_kinds_and_families_are_declared_once():
    assert all(len({rule.kind for rule in x.rules}) == len(x.rules) for x in COMPONENTS)
    names = [each.family for each in MILESTONE_FAMILIES]
    assert len(set(names)) == len(names) and ":" not in "".join(names)

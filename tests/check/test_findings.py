"""`check`, on generated fleets in which one known thing changes."""

import math
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx

from benchmarks import scenarios
from benchmarks.scenarios import Change
from bootlake import Lake
from logs import START, another, log, write
from nights import PHASE, SLOWER, UNTIL, night
from stores import fleet, nightly

pytestmark = pytest.mark.usefixtures("no_causes")


def found(result):
    return result.open_findings.select("finding", "subject").rows()


def test_names_what_changed_and_nothing_else(lake):
    jobs = {
        "same": Change(),
        "slower": SLOWER,
        "faster": Change(day=7, slower={"group:cilium.io": 0.5}),
        "message": Change(day=7, message="lost 10.0.0.1"),
        "add-on": Change(day=7, without="group:cert-manager.io"),
        "hanging": Change(day=7, hanging=4),
        "no-logs": Change(day=7, no_logs=True),
    }
    for number, (job, change) in enumerate(jobs.items()):
        for name, text in scenarios.fleet(1, 8, 20, change):
            write(f"logs/{job}/{name}", another(text, number))
    lake.ingest("logs", label_from=r"/logs/(?P<job>[a-z-]+)/", jobs=1)
    findings = lake.check(until=UNTIL).findings
    assert sorted(findings["job", "finding", "subject"].rows()) == [
        ("add-on", "missing", "group:cert-manager.io"),
        ("hanging", "missing", "priority_classes"),
        ("message", "new_message", "lost <ip>"),
        ("no-logs", "no_runs", "runs"),
        ("slower", "slower", PHASE),
    ]
    assert findings["path"].null_count() == 0


def test_night_of_many_slower_clusters_is_no_all_clear(lake):
    """By chance this night is up by only 39%, which one night cannot prove."""
    result = night(lake, SLOWER, seed=2).check(until=UNTIL)
    [note] = result.remarks
    assert found(result) == [] and "not everything could be judged" in result.verdict
    assert f"{PHASE} took 41." in note and "against the usual 29." in note


def test_show_marks_what_check_finds_missing_even_when_most_runs_now_lack_it(lake):
    scenarios.write_fleet(Path("logs"), 1, 2, 20, Change(day=1, without="group:cilium.io"))
    lake.ingest("logs")
    finding = lake.check(until="2026-03-02").findings.row(0, named=True)
    timeline = lake.show(finding["run_id"], until="2026-03-02").rows
    assert finding["subject"] == "group:cilium.io"
    assert timeline.filter(what="missed")["detail"].to_list() == ["group:cilium.io"]


def test_more_fatal_ends():
    logs = {f"a{n}": log(pid=n) for n in range(40)}
    logs |= {f"b{n}": log((1, "F no etcd"), pid=n, start=START.replace(day=29)) for n in range(3)}
    row = fleet(logs).check(until="2026-05-29").findings.row(0, named=True)
    assert (row["finding"], row["baseline"], row["recent"], row["line_number"]) == (
        "fatal",
        0,
        1,
        4,
    )
    assert row["p_value"] == approx(1 / math.comb(43, 3))


def test_usual_share_of_fatal_ends_is_no_finding_but_is_in_the_verdict():
    days = [START.replace(day=day) for day in (28, 29)]
    logs = {
        f"{start.day}-{n}": log(*[(1, "F no etcd")] * (n == 1), pid=n, start=start)
        for start in days
        for n in range(1, 13)
    }
    result = fleet(logs).check(until="2026-05-29")
    assert result.ok and result.verdict.startswith("No findings, but 1 recent server ended fatally")


def test_too_few_runs_is_said_and_is_no_finding(samples):
    result = samples.check(until="2026-08-11")
    assert result.ok and "not everything could be judged" in result.verdict
    assert {each.finding for each in result.not_judged} == {
        "fatal",
        "missing",
        "slower",
        "new_message",
    }


def test_budgets_and_acknowledgements(lake):
    night(lake, SLOWER)
    write(
        "bootlake.toml",
        '[budgets]\nserving = 1\n"group:cilium.io" = 900\ntypo = 5\n'
        '[[acknowledged]]\nfinding = "slower"\nsubject = "* -> group:cilium.io"\n'
        'reason = "new CNI"',
    )
    result = Lake(lake.path).check(until=UNTIL)
    assert found(result) == [("budget", "serving")]
    assert result.findings["acknowledged"].to_list() == ["new CNI", None]
    assert result.remarks == ["could not judge budgets: no recent cluster reached typo"]
    suite = ElementTree.fromstring(result.junit())[0]
    assert (suite.get("failures"), suite.get("skipped")) == ("1", "1")


def test_message_that_is_cut_short_is_marked():
    whole, long = "why " * 49 + "whyé", "so " * 66 + "so é"
    logs = {f"a{n}": log(pid=n) for n in range(10)}
    died = log((1, f"E {whole}"), (2, f"F {long}"), start=START.replace(day=29))
    lake = fleet(logs | {"died": died})
    detail = lake.check(until="2026-05-29").findings.filter(finding="new_message")["detail"].item()
    assert f"{long[:110]} ... {long[-85:]}" in detail and f'"{whole}"' in detail
    assert lake.show("died").rows["detail"].to_list()[-2:] == [whole, long[:200] + "..."]


def test_notes_that_are_not_printed_are_counted_and_in_the_files():
    logs = {
        f"{job}/{day}": log(pid=job, start=START.replace(day=day))
        for job in range(12)
        for day in (28, 29)
    }
    lake = fleet(logs, label_from=[r"/logs/(?P<job>\d+)/"])
    options = ("--by", "job", "--until", "2026-05-29", "--store", lake.path)
    done = nightly(lake.path.parent / "logs", "--out", "out", *options, without=["export"])
    assert done.stderr.count("could not judge") == 10 and "and 14 more such notes" in done.stderr
    assert Path("out/report.html").read_text().count("Could not judge fatal") == 12
    assert Path("out/notes.txt").read_text().count("could not judge fatal") == 12
    assert Path("out/check.xml").read_text().count("could not judge fatal") == 12

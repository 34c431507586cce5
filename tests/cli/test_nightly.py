"""`nightly`: its exit statuses and its files."""

from xml.etree import ElementTree

from benchmarks.scenarios import Change
from logs import write
from nights import PHASE, SLOWER, UNTIL, night
from stores import bootlake


def test_nightly_puts_findings_before_failed_inputs(lake, tmp_path):
    night(lake, Change(day=7, slower=SLOWER.slower, message="<b>\x01 &"))
    write("logs/x/kube-apiserver.log", b"\x00\x01\xff")
    done = bootlake("nightly", "logs", "--store", lake.path, "--out", "out", "--until", UNTIL)
    assert done.returncode == 4 and PHASE in done.stdout and "failed: " in done.stderr
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert {"check.csv", "check.xml", "report.html", "report.md", "trend.csv"} <= names
    assert not any(name.startswith(".") for name in names)
    assert len(ElementTree.parse("out/check.xml").findall(".//failure")) == 2


def test_nightly_with_no_logs_still_checks(lake, tmp_path):
    night(lake, Change())
    (tmp_path / "empty").mkdir()
    done = bootlake(
        "nightly", "empty", "--store", lake.path, "--out", "out", "--until", "2026-03-09"
    )
    assert done.returncode == 4 and "no_runs" in done.stdout

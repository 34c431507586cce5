"""`nightly`: its exit statuses, its files, and how much it says."""

import re
from contextlib import chdir
from datetime import UTC
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx

from benchmarks.scenarios import Change
from logs import allocated, boot, day, group, write
from nights import night
from stores import bootlake, nightly

JOBS = [f"e2e-kind-{number:02}" for number in range(49)] + ['a "quoted", odd\\job']
SLOW_JOBS, NOISY_JOB = JOBS[:40:2], JOBS[1]
ERRORS = ("<b>\x01 &", "quorum has been lost")


def cilium_s(job, number):
    return (40 + number % 3) * (10 if job in SLOW_JOBS and number == 11 else 1)


@pytest.fixture(scope="module")
def fifty(tmp_path_factory):
    """Fifty jobs on their twelfth night. Of these, 20 are slower, and one has new errors."""
    folder = tmp_path_factory.mktemp("fifty")
    for pid, job in enumerate(JOBS, 1):
        for number in range(12):
            records = [(5, allocated("kube-system/kube-dns"))]
            records += [(cilium_s(job, number), group("cilium.io"))]
            records += [(60, f"E {each}") for each in ERRORS if (job, number) == (NOISY_JOB, 11)]
            version = "v1.30.4" if number == 11 else "v1.30.3"
            text = boot(2, *records, start=day(number), pid=pid, version=version)
            write(folder / f"logs/{job}/{number}/kube-apiserver.log", text)
    for number in range(30):
        write(folder / f"logs/broken/{number}/kube-apiserver.log", bytes([0, 1, 255, number]))
    write(folder / "mine/wrong.sql", "SELECT nothing\nFROM runs")
    write(folder / "bootlake.toml", 'query_folders = ["mine"]')
    options = ("--label-from", r"/logs/(?P<job>[^/]+)/", "--year", 2026, "--until", day(11).date())
    with chdir(folder):
        return bootlake("nightly", "logs", "--out", "out", *options), folder / "out"


def test_findings_go_before_failed_inputs_and_a_broken_query_costs_no_file(fifty):
    done, out = fifty
    assert done.returncode == 4
    names = {path.name for path in out.iterdir()}
    assert {"check.csv", "report.html", "report.md", "metrics.prom", "trend.csv"} <= names
    assert not any(name.startswith(".") for name in names)
    assert len(ElementTree.parse(out / "check.xml").findall(".//failure")) == 22


def test_what_is_printed_fits_a_mail_and_the_files_have_the_rest(fifty):
    done, out = fifty
    printed = done.stdout + done.stderr
    assert len(printed.splitlines()) <= 40
    assert len(re.findall(r"(?m)^(?:slower|new_message) \[", done.stdout)) == 10
    for words in ("and 12 more", "and 25 more", "22 findings", "query 'wrong' failed"):
        assert words in printed
    assert (out / "notes.txt").read_text().count("it is a binary file") == 30


def test_summary_has_every_job_and_each_finding_in_a_chat_message(fifty):
    summary = (fifty[1] / "report.md").read_text()
    assert len(summary) <= 3000
    (slower,) = (line for line in summary.splitlines() if line.startswith("- **slower**"))
    assert "kube-dns → cilium.io" in slower and "version v1.30.3 → v1.30.4" in slower
    assert re.findall(r"e2e-kind-\d+", slower) == SLOW_JOBS
    assert (
        f"quorum has been lost; since 8 Jun; changed version v1.30.3 → v1.30.4): {NOISY_JOB}"
        in summary
    )
    fine = re.findall(r"e2e-kind-\d+", summary.partition("**OK**")[2])
    assert fine == sorted(set(JOBS[:-1]) - {*SLOW_JOBS, NOISY_JOB})


def test_report_has_a_row_for_each_job_and_a_card_for_each_finding(fifty):
    html = (fifty[1] / "report.html").read_text()
    assert (html.count('<td class="verdict">'), html.count("<article")) == (50, 22)
    assert "30 failed inputs" in html and len(html.encode()) < 3_000_000


def test_metrics_parse_and_have_the_fleets_numbers(fifty):
    families = text_string_to_metric_families((fifty[1] / "metrics.prom").read_text())
    samples = [sample for family in families for sample in family.samples]

    def by_job(name, **labels):
        own = (each for each in samples if each.name == f"bootlake_{name}")
        return {s.labels.get("ci_job"): s.value for s in own if labels.items() <= s.labels.items()}

    assert by_job("findings", finding="slower") == {job: job in SLOW_JOBS for job in JOBS}
    assert by_job("findings", finding="new_message")[NOISY_JOB] == 2
    phase = {"from_milestone": "service:kube-system/kube-dns", "to_milestone": "group:cilium.io"}
    for period, nights in (("recent", [11]), ("baseline", range(11))):
        expected = {job: median(cilium_s(job, each) - 5 for each in nights) for job in JOBS}
        assert by_job("phase_median_seconds", period=period, **phase) == approx(expected)
    newest = day(11).replace(tzinfo=UTC).timestamp()
    assert by_job("newest_run_timestamp_seconds") == dict.fromkeys(JOBS, newest)
    assert by_job("failed_inputs") == {None: 30}


def test_metrics_count_builds_by_how_they_ended(lake, no_files, no_causes):
    for number, result in enumerate(["SUCCESS", "SUCCESS", "FAILURE", "ABORTED", None]):
        write(f"logs/{number}/{result or ''}.log", boot(2, pid=number + 1))
    pattern = r"/logs/(?P<build>\d)/(?P<result>\w+)?\.log"
    lake.ingest(Path("logs").glob("*/*"), labels={"job": "a"}, label_from=pattern, year=2026)
    lake.publish("out", until="2026-05-28")
    families = text_string_to_metric_families(Path("out/metrics.prom").read_text())
    (builds,) = (family.samples for family in families if family.name == "bootlake_builds")
    recent = {s.labels["outcome"]: s.value for s in builds if s.labels["period"] == "recent"}
    assert recent == {"passed": 2, "failed": 1, "aborted": 1, "running": 0, "unknown": 1}


def test_nightly_with_no_logs_still_checks(lake, tmp_path):
    night(lake, Change())
    (tmp_path / "empty").mkdir()
    done = nightly("empty", "--store", lake.path, "--out", "out", "--until", "2026-03-09")
    assert done.returncode == 4 and "no_runs" in done.stdout

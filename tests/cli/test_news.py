"""What `nightly` keeps from night to night: its findings, and the inputs that it could not read."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import stores
from bootlake import Lake
from ci_nights import CI, date_of
from forking import SLOW_WORK, leave_out, started
from logs import SAMPLES, write
from servers import Zuul
from stores import bootlake, files, flipped, part, table

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_files", "no_causes")]


def nightly(night, *more, inputs="logs", **options):
    until = () if night is None else ("--until", date_of(night))
    return stores.nightly(inputs, "--store", "store", "--out", "out", *until, *more, **options)


def headline():
    return Path("out/report.md").read_text().splitlines()[0].replace("\\", "")


def metric(name):
    families = text_string_to_metric_families(Path("out/metrics.prom").read_text())
    (own,) = (each for each in families if each.name == f"bootlake_{name}")
    return {each.labels["ci_job"]: each.value for each in own.samples if each.value}


@pytest.fixture(scope="module")
def night_12(tmp_path_factory):
    """Its two findings have been kept. On night 13 one is fixed, and a third job hangs."""
    folder = tmp_path_factory.mktemp("news")
    ci, lake = CI(folder / "logs"), Lake(folder / "store")
    for job in ("stands", "heals", "breaks"):
        ci.nights(range(12), job)
    ci.nights([12, 13], "stands", slower=3)
    ci.nights([12], "heals", crashes=True)
    ci.nights([13], "heals")
    ci.nights([12], "breaks")
    ci.nights([13], "breaks", hangs=True)
    lake.ingest(ci.folder)
    with pytest.MonkeyPatch.context() as patch:
        leave_out(patch, *SLOW_WORK)
        lake.publish(folder / "out", until=date_of(12))
    return folder


@pytest.fixture
def lake(night_12):
    return Lake(shutil.copytree(night_12 / "store", "store"))


def test_every_output_tells_what_is_new_fixed_and_standing_and_a_rerun_the_same(lake, night_12):
    first = nightly(13, "--only-new", inputs=night_12 / "logs")
    again = nightly(13, "--only-new", inputs=night_12 / "logs", without=["export", "causes"])
    assert (first.returncode, first.stdout, first.stderr) == (4, again.stdout, again.stderr)
    leads = [line.split(" [")[0] for line in first.stdout.splitlines()[2:] if line[0] != " "]
    assert leads == ["NEW", "missing", "FIXED", "fixed: fatal", "STILL STANDING", "slower"]
    for name in ("report.md", "report.html"):
        text = Path("out", name).read_text()
        assert "1 finding is fixed. 1 finding still stands, for 2 days" in text
        assert (
            text.index("breaks")
            < text.index("heals")
            < text.index("stands<" if "html" in name else "**stands")
        )
    assert (metric("new_findings"), metric("fixed_findings")) == ({"breaks": 1}, {"heals": 1})
    assert metric("oldest_finding_age_days") == {"breaks": 1, "stands": 2}
    assert sorted(table(lake, "past_findings")["night", "job", "is_new"].rows()) == [
        (date_of(12), "heals", True),
        (date_of(12), "stands", True),
        (date_of(13), "breaks", True),
        (date_of(13), "stands", False),
    ]
    only_old = nightly(13, "--only-new", "--where", "job=stands", inputs=night_12 / "logs")
    assert only_old.returncode == 0 and table(lake, "past_findings").height == 4


def test_check_has_the_news_and_writes_nothing(lake):
    before = files(lake), sorted(lake.path.rglob("*"))
    result = lake.check(until=date_of(13))
    assert dict(result.findings["job", "is_new"].rows()) == {"breaks": True, "stands": False}
    assert "is fixed" in lake.report(format="markdown", until=date_of(13))
    assert before == (files(lake), sorted(lake.path.rglob("*")))


def test_a_finding_that_ends_for_want_of_runs_is_not_fixed(lake):
    result = lake.check(until=date_of(40), where={"job": "stands"})
    assert [each.ending for each in result.ended] == ["lapsed"] and "fixed" not in result.verdict


def test_a_loss_stands_when_the_nights_before_it_are_pruned(lake):
    lake.publish("out", until=date_of(13), where={"job": "breaks"})
    CI("more", 1000).nights([14], "breaks", hangs=True)
    lake.ingest("more")
    lake.prune(before=date_of(13))
    options = {"until": date_of(14), "where": {"job": "breaks"}}
    found = lake.check(**options).findings["finding", "since", "is_new"]
    assert found.rows() == [("missing", date_of(13), False)]
    assert "3 of 3 clusters did not reach shop/cart" in lake.report(format="markdown", **options)


def test_a_bad_night_that_nightly_skipped_is_no_all_clear_and_a_late_rerun_keeps_its_runs(lake):
    ci = CI("more", 1000)
    ci.nights([14], "heals", crashes=True)
    ci.nights([15], "heals")
    lake.ingest("more")
    heals = {"where": {"job": "heals"}}
    result = lake.check(until=date_of(15), **heals)
    assert not result.is_all_clear and f"--until {date_of(14)} does" in result.remarks[0]
    # The builds start from 10:00 on, so by the evening they are more than a day old.
    for hour in ("06:00", "23:00"):
        result, _ = lake.publish("out", until=f"{date_of(15)} {hour}", **heals)
        assert result.findings["finding"].to_list() == ["fatal"]


def test_past_findings_come_back_after_damage(lake):
    before = table(lake, "past_findings")
    flipped(part(lake, "past_findings"))
    part(lake, "_nights").unlink()
    lake.repair()
    assert table(lake, "past_findings").equals(before) and before.height == 2
    assert len(lake.check(until=date_of(13)).fixed) == 1


def test_a_night_whose_files_were_not_written_is_not_kept(lake, night_12):
    Path("out").write_text("a file is in the way")
    assert nightly(13, inputs=night_12 / "logs").returncode == 1
    assert table(lake, "past_findings")["night"].max() == date_of(12)


def test_first_night_ends_with_the_newest_log_and_only_the_first():
    for _ in range(2):
        done = nightly(None, inputs=SAMPLES)
        assert done.returncode == 0 and "newest data, on Tue 11 August 2026" in headline()
    assert "zone of 5 runs is taken to be UTC" in Path("out/notes.txt").read_text()
    lake = Lake("store")
    assert lake.check().ok
    lake.publish("out", until="2026-08-12")
    assert lake.check().findings["finding"].to_list() == ["no_runs"]


def test_folder_that_is_not_mounted_is_named_while_it_fails_and_no_job_is_blamed():
    assert nightly(0, "--where", "job=aio").returncode == 1
    assert f"Could not read {Path('logs').resolve()} (No such file" in headline()
    ci, lake = CI(), Lake("store")
    ci.nights(range(6), builds=1)
    assert nightly(5).returncode == 0 and "Could not read" not in headline()
    Path("logs").rename("elsewhere")
    Path("logs").mkdir()
    assert nightly(6).returncode == 1 and "is it mounted?" in headline()
    page = lake.report(until=date_of(6))
    assert bootlake("check", "--store", "store", "--until", date_of(6)).returncode == 3
    assert "is it mounted?" in page and "No logs arrived" not in page
    Path("elsewhere").rename("logs")
    lake.ingest("logs")
    assert lake.check(until=date_of(6)).verdict.startswith("No logs arrived")


def test_plain_ingest_remembers_a_path_that_has_worked_and_no_typo(lake):
    CI().build(12, "breaks")
    lake.ingest("logs")
    shutil.rmtree("logs")
    lake.ingest("logs", "typo")
    assert [Path(each["path"]).name for each in lake.check().failed_inputs] == ["logs"]


def test_address_that_keeps_failing_is_in_each_headline():
    with Zuul() as server:
        server.add_build(server, 2)
        listing = f"{server.url}/api/tenant/acme/builds?job_name=aio"
        Lake("store").ingest(listing)
        server.faults["/api/tenant/acme/builds"] = [(403, {}, b"")]
        assert nightly(None, inputs=listing).returncode == 1
        assert listing in headline() and "403" in headline()
        for _ in range(2):
            done = nightly(None, listing, inputs=f"{server.url}/gone.log")
            assert done.returncode == 3 and "/gone.log" in headline() and "404" in headline()
        assert "/gone.log" in Lake("store").check().verdict
        assert nightly(None, inputs=listing).returncode == 0 and "Could not" not in headline()


def test_an_earlier_nightly_cannot_write_over_a_later_one():
    ci = CI()
    ci.nights(range(13))
    command = ["nightly", "logs", "--out", "out", "--until", date_of(12)]
    # It is stopped while it writes the CSV files.
    first = started(command, ["first.txt"] * 2, without=["causes", "page"])
    while not os.path.exists("out/check.xml"):
        assert first.is_alive()
        time.sleep(0.005)
    os.kill(first.pid, signal.SIGSTOP)
    try:
        ci.nights([12], crashes=True)
        second = started(command, [said := write("second.txt", "")] * 2, without=list(SLOW_WORK))
        while "waiting" not in said.read_text():
            assert second.is_alive()
            time.sleep(0.01)
    finally:
        os.kill(first.pid, signal.SIGCONT)
    first.join(120), second.join(120)
    assert (first.exitcode, second.exitcode) == (0, 4) and "crashed" in headline()


def test_first_night_with_only_old_builds_judges_the_newest():
    CI().nights(range(2), result="FAILURE", log=False)
    assert nightly(None).returncode == 4 and "on Fri 29 May 2026" in headline()


def test_history_has_no_finding_that_stands_only_among_other_runs(lake):
    options = {"until": date_of(12), "where": {"job": "stands", "result": "SUCCESS"}}
    assert lake.report(**options).count("still stands</td>") == 1

"""Mornings on which something is broken, and must not pass for fine."""

import json
import shutil
from pathlib import Path

import pytest
from pytest import approx

from bootlake import BootlakeError, Lake
from ci_nights import ADD_ON, CI, PHASE, date_of
from logs import write

pytestmark = pytest.mark.usefixtures("no_causes")


def with_settings(lake, text):
    return Lake(lake.path, config=write("settings.toml", text))


def found(lake, night, job, *columns, **options):
    result = lake.check(until=date_of(night), where={"job": job}, **options)
    return result.open_findings["finding", *columns].rows()


@pytest.fixture(scope="module")
def long_ago(tmp_path_factory):
    """Each job's trouble began on night 20, and the last night is 99."""
    ci, before, since = CI(tmp_path_factory.mktemp("long") / "logs"), range(20), range(20, 100)
    faults = {
        "hangs": {"hangs": True},
        "crashes": {"crashes": True},
        "fails": {"result": "FAILURE"},
        "mute": {"log": False},
        "slow": {"slower": 2},
    }
    for job, fault in faults.items():
        ci.nights(before, job, builds=1)
        ci.nights(since, job, builds=1, **fault)
    for night in range(100):
        ci.build(night, "added", hangs=night not in range(8, 20))
        ci.build(night, "mended", hangs=night in range(20, 90))
        ci.build(night, "never", result="FAILURE", log=False)
    lake = Lake(ci.folder.parent / "store")
    lake.ingest(ci.folder)
    return lake


@pytest.mark.parametrize("night", [45, 99])
def test_what_broke_stands_however_long_it_takes_and_is_dated_when_it_began(long_ago, night):
    result = long_ago.check(until=date_of(night))
    expected = {
        ("hangs", "missing", date_of(20)),
        ("added", "missing", date_of(20)),
        ("crashes", "fatal", date_of(20)),
        ("fails", "failing", date_of(20)),
        ("mute", "no_runs", date_of(20)),
        ("never", "failing", date_of(0)),
    }
    # A slowdown is the one thing that becomes usual, once it is older than the history.
    if night == 45:
        expected |= {("mended", "missing", date_of(20)), ("slow", "slower", date_of(20))}
    assert set(result.findings["job", "finding", "since"].rows()) == expected


def test_an_old_loss_is_still_missed_in_the_other_outputs(long_ago):
    options = {"until": date_of(99), "since": date_of(99), "where": {"job": "hangs"}}
    assert long_ago.sql("SELECT milestone FROM gaps", **options).rows() == [(ADD_ON,)]


def test_the_chain_is_whole_from_the_first_night_after_a_loss_is_fixed(long_ago):
    options = {"until": date_of(90), "since": date_of(90), "where": {"job": "mended"}}
    assert long_ago.sql("SELECT total_s FROM bootstraps", **options).item() == approx(56, abs=2)


def test_a_budget_is_dated_when_it_was_first_exceeded(long_ago):
    lake = with_settings(long_ago, '[budgets]\n"group:cilium.io" = 60')
    assert found(lake, 99, "slow", "since") == [("budget", date_of(20))]


def test_an_intended_change_begins_the_baseline_anew_and_only_from_its_day(long_ago):
    text = f'[[intended]]\njob = "h*"\nsince = {date_of(21)}\nreason = "Gone."'
    lake = with_settings(long_ago, text)
    assert lake.check(until=date_of(99), where={"job": "hangs"}).is_all_clear
    assert found(lake, 99, "added") == [("missing",)]
    later = with_settings(long_ago, text.replace(str(date_of(21)), str(date_of(50))))
    assert found(later, 45, "hangs") == [("missing",)]
    mistyped = with_settings(long_ago, text.replace("h*", "hungs"))
    assert "[[intended]] is not used" in " ".join(mistyped.check(until=date_of(99)).remarks)


@pytest.fixture(scope="module")
def last_night(tmp_path_factory):
    """Twelve good nights, unless a job is new. Then night 12."""
    ci = CI(tmp_path_factory.mktemp("last") / "logs")
    for job in ("lost", "empty", "some", "failed", "running", "corrupt", "old-name"):
        ci.nights(range(12), job, builds=2)
    for job, log in (("lost", False), ("empty", "")):
        ci.build(12, job)
        ci.nights([12], job, builds=5, log=log)
    ci.nights([12], "some", builds=4)
    ci.build(12, "some", log=False)
    ci.build(12, "failed", result="FAILURE", log=False)
    ci.build(12, "running", result=None, log=False)
    ci.nights([12], "corrupt", builds=2, log=bytes([0, 1, 255]))
    for night in range(13):
        ci.build(night, "sparse")
        ci.nights([night], "sparse", builds=2, log=False)
        ci.build(night, "aborted", hangs=True, result="ABORTED")
    ci.nights([12], "new", builds=2, log=False)
    ci.nights([12], "new-name", slower=3)
    ci.nights(range(8, 13), "dies", builds=1, crashes=True, result="FAILURE")
    ci.nights(range(8, 13), "pulls", builds=1, result="FAILURE", kind="presubmit")
    lake = Lake(ci.folder.parent / "store")
    lake.ingest(ci.folder)
    return lake


def test_each_job_is_ok_only_on_evidence(last_night):
    result = last_night.check(until=date_of(12))
    details = {
        (job, kind): text for job, kind, text in result.findings["job", "finding", "detail"].rows()
    }
    assert set(details) == {
        *((job, "no_runs") for job in ("lost", "empty", "new", "old-name")),
        ("dies", "fatal"),
    }
    for job in ("lost", "empty"):
        assert details[job, "no_runs"].startswith("5 of 6 recent builds left no API server log")
    assert 'formerly = ["old-name"] under [jobs."new-name"]' in details["old-name", "no_runs"]
    assert "Could not read" in result.verdict and "/corrupt/" in result.verdict
    summary = last_night.report(format="markdown", until=date_of(12))
    assert "**OK**" not in summary


def test_a_renamed_job_keeps_its_history(last_night):
    lake = with_settings(last_night, '[jobs.new-name]\nformerly = "old-name"')
    assert found(lake, 12, "*-name", "job", "subject") == [("slower", "new-name", PHASE)]
    counts = "SELECT job, labels['job'], count(*) FROM builds GROUP BY ALL"
    assert lake.sql(counts, where={"job": "*-name"}).rows() == [("new-name", "new-name", 27)]
    with pytest.raises(BootlakeError, match="former name of two jobs"):
        with_settings(last_night, '[jobs.a]\nformerly = "c"\n[jobs.b]\nformerly = "c"')


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """From night 14 on each job is worse, and from night 17 or 24 some are worse still."""
    ci = CI(tmp_path_factory.mktemp("steps") / "logs")
    for night in range(28):
        for job, (second, factor) in {"once": (99, 2), "soon": (17, 8), "late": (24, 2.8)}.items():
            ci.build(night, job, slower=1 if night < 14 else 2 if night < second else factor)
        for number in range(5):
            failed_count = 0 if night < 14 else 2 if night < 24 else 5
            ci.build(night, "flaky", result="FAILURE" if number < failed_count else "SUCCESS")
    lake = Lake(ci.folder.parent / "store")
    lake.ingest(ci.folder)
    return lake


def acknowledging(lake, more=""):
    return with_settings(
        lake,
        '[[acknowledged]]\nfinding = "failing"\nreason = "Flaky."\n'
        f'[[acknowledged]]\nfinding = "slower"\nreason = "Larger."\n{more}',
    )


def test_an_acknowledgement_covers_the_first_step_and_none_on_top(steps):
    # The phase had another start when it was acknowledged.
    lake = acknowledging(steps, 'subject = "serving -> group:cilium.io"')
    assert found(lake, 23, "*", "job") == [("slower", "soon")]
    result = lake.check(until=date_of(27))
    details = dict(result.open_findings["job", "detail"].rows())
    assert set(details) == {"soon", "late", "flaky"} and result.findings.height == 4
    assert "it was acknowledged at 40%, and is worse now" in details["flaky"]


def test_a_further_step_stays_open_when_the_first_has_left_the_history(steps, no_files):
    lake = acknowledging(Lake(shutil.copytree(steps.path, "store")))
    options = {"where": {"job": "late"}, "baseline_days": 13}
    assert lake.publish("out", until=date_of(20), **options)[0].ok
    assert lake.check(until=date_of(27), **options).findings["since", "acknowledged"].rows() == [
        (date_of(24), None)
    ]


def test_up_to_says_how_much_more_is_accepted(steps):
    lake = acknowledging(steps, "up_to = 200")
    assert found(lake, 27, ["once", "soon", "late"], "job") == [("slower", "soon")]


def test_at_a_gate_an_acknowledged_slowdown_lets_no_further_one_through(steps):
    lake, ci = acknowledging(steps), CI("change")
    assert lake.gate(ci.build(28, "once", slower=2, kind="presubmit")).is_all_clear
    assert not lake.gate(ci.build(28, "once", slower=8, kind="presubmit")).ok


def playbook(stage, end="NORMAL", *, failed=0, unreachable=0, nested=""):
    lines = [
        f"{stage} START: [untrusted : example.org/jobs/{stage}.yaml@main]",
        f"instance | {nested}",
        "PLAY RECAP",
        f"instance | ok: 3 changed: 1 unreachable: {unreachable} failed: {failed} skipped: 0",
        f"{stage} END RESULT_{end}: [untrusted : example.org/jobs/{stage}.yaml@main]",
    ]
    return "".join(f"2026-05-28 10:00:00.100000 | {line}\n" for line in lines)


def zuul_build(number, output):
    folder = Path(f"zuul/{number:032x}")
    inventory = {"all": {"vars": {"zuul": {"job": "a", "build": folder.name, "pipeline": "p"}}}}
    write(folder / "zuul-info/inventory.yaml", json.dumps(inventory))
    write(folder / "job-output.txt", output)
    return folder


def test_outcome_of_a_zuul_build_comes_from_its_recaps(lake):
    pre, chatter = playbook("PRE-RUN"), "2026-05-28 10:00:00 | instance | more\n" * 9000
    outputs = [
        ("passed", pre + playbook("RUN") + playbook("POST-RUN", failed=1)),
        ("passed", pre + playbook("RUN", nested="a : ok=1 changed=0 unreachable=0 failed=1")),
        ("failed", pre + chatter + playbook("RUN", failed=1) + playbook("POST-RUN")),
        ("failed", (pre + playbook("RUN", failed=1)).replace("\n", "\r\n").encode("utf-16")),
        ("failed", playbook("PRE-RUN", unreachable=1)),
        ("failed", playbook("RUN") + playbook("RUN", "TIMED_OUT")),
        ("aborted", pre + playbook("RUN", "ABORTED")),
        ("unknown", pre),
        ("unknown", playbook("RUN") + playbook("RUN").partition("PLAY RECAP")[0]),
    ]
    folders = [zuul_build(number, text) for number, (_, text) in enumerate(outputs)]
    lake.ingest("zuul")
    outcomes = "SELECT outcome FROM builds ORDER BY build"
    assert lake.sql(outcomes)["outcome"].to_list() == [outcome for outcome, _ in outputs]
    # The API has the last word, also once its reply is gone.
    reply = write(folders[0] / "zuul-build.json", json.dumps({"result": "POST_FAILURE"}))
    lake.ingest("zuul")
    reply.unlink()
    lake.ingest("zuul")
    assert lake.sql(outcomes)["outcome"][0] == "failed"


def test_of_two_new_jobs_the_first_is_offered_as_the_new_name(lake):
    ci = CI()
    for job, nights in {"old": range(8), "new": range(8, 12), "young": [11]}.items():
        ci.nights(nights, job, builds=1)
    lake.ingest("logs")
    (detail,) = lake.check(until=date_of(11)).findings["detail"]
    assert '[jobs."new"]' in detail

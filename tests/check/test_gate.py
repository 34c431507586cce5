"""`gate`, on a store with two jobs."""

import random
import shutil
import tempfile
from pathlib import Path

import pytest

from bootlake import BootlakeError, Lake
from ci_nights import CI
from logs import DATA, allocated, boot, day, group, log, write
from stores import bootlake, files, fleet, shared_fleet

pytestmark = pytest.mark.usefixtures("no_causes")

DNS, CNI, LAST = allocated("kube-system/kube-dns"), group("cilium.io"), allocated("shop/cart")
PHASE = "service:kube-system/kube-dns -> group:cilium.io"
PULL = {"job": "quick", "build_type": "presubmit", "change": "7"}
RNG = random.Random(1)


def cluster(night, cni_s=40, *more, upto=3, **options):
    cni_s *= RNG.uniform(0.95, 1.05)
    records = [(6, DNS), (6 + cni_s, CNI), (16 + cni_s, LAST)][:upto]
    return boot(2, *records, *more, start=day(night, RNG.uniform(0, 9000)), **options)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    logs = {}
    for night in range(12):
        logs[f"quick/periodic/{night}/log"] = cluster(night)
        logs[f"quick/presubmit/{night}/log"] = cluster(night, 130)
        logs[f"slow/periodic/{night}/log"] = cluster(night, 130)
    logs["quick/periodic/crashed/log"] = boot(2, (3, "F bad luck"), start=day(2))
    pattern = r"/logs/(?P<job>\w+)/(?P<build_type>\w+)/(?P<change>\w+)/"
    return shared_fleet(tmp_path_factory.mktemp("history"), logs, label_from=pattern)


def gated(lake, *texts, labels=PULL, **options):
    folder = Path(tempfile.mkdtemp(dir="."))
    paths = [write(folder / f"{n}.log", text) for n, text in enumerate(texts)]
    return lake.gate(paths, labels=labels, year=2026, **options)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([cluster(3)], []),
        ([cluster(13, 120)], [("slower", PHASE)]),
        ([cluster(13, 62) for _ in range(3)], [("slower", PHASE)]),
        ([cluster(13), cluster(13, upto=2)], [("missing", "service:shop/cart")]),
        ([cluster(13, 40, (70, "E not seen before"))], [("new_message", "not seen before")]),
    ],
    ids=["unchanged, and older than the history", "one far slower", "three", "lacking", "message"],
)
def test_change_is_held_to_the_periodic_builds_of_its_job(history, texts, expected):
    result = gated(history, *texts)
    assert result.findings["finding", "subject"].rows() == expected
    assert (result.recent_cluster_count, result.baseline_cluster_count) == (len(texts), 13)


def test_where_alone_names_the_history_and_a_near_name_is_offered(history):
    assert not gated(history, cluster(13, 120), labels={}, where={"job": "quick"}).ok
    with pytest.raises(BootlakeError) as raised:
        gated(history, cluster(13), labels={"job": "quack"})
    assert str(raised.value).endswith("for the job 'quack'") and "'quick'" in raised.value.help


def test_where_chooses_another_history_and_a_crash_is_one_finding(history):
    crash = cluster(13, 130, (9, "E etcd is gone"), (10, "F no storage"), upto=1)
    result = gated(history, cluster(13, 130), crash, where={"job": "slow"})
    assert result.findings["finding", "cohort", "since"].rows() == [
        ("fatal", "job=slow, build_type=periodic", None)
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (cluster(13), {"labels": {}}, "names no job"),
        (cluster(13), {"where": {"job": "none"}}, "no history"),
        (log((1, "a fragment"), version=None), {}, "no log in the input shows a cluster"),
        ("", {}, "found no kube-apiserver log"),
    ],
    ids=["no job", "--where", "fragment", "empty"],
)
def test_with_nothing_to_judge_it_does_not_pass(history, text, options, message):
    with pytest.raises(BootlakeError, match=message) as raised:
        gated(history, text, **options)
    assert raised.value.status == 1


def test_change_is_compared_neither_with_itself_nor_with_its_earlier_builds(lake):
    for night in range(12):
        write(f"logs/{night}/log", cluster(night))
    for build in ("99/log", "99/again"):
        write(f"logs/{build}", cluster(12, 120, (140, "E not seen before")))
    options = {"labels": {"build_type": "presubmit"}, "label_from": r"/logs/(?P<change>\d+)/"}
    lake.ingest([*Path("logs").glob("*/*")], year=2026, **options)
    result = lake.gate("logs/99/again", year=2026, **options)
    assert result.findings["finding"].to_list() == ["slower", "new_message"]
    assert result.baseline_cluster_count == 12


def test_command_reads_standard_input_and_leaves_nothing(history, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(write("scratch/.keep", "").parent.resolve()))
    before = files(history), {path: path.stat().st_mtime_ns for path in history.path.rglob("*")}
    options = ("--store", history.path, "--label", "job=quick")
    done = bootlake("gate", "-", *options, input=cluster(13, 120, version="v1.31.0"))
    assert done.returncode == 4 and "changed version v1.30.3 -> v1.31.0" in done.stdout
    assert "compared with job=quick, build_type=periodic: 13 clusters" in done.stderr
    write("lost/quick/7/started.json", '{"timestamp": 1781000000}')
    write("lost/quick/7/finished.json", '{"timestamp": 1781000060, "result": "FAILURE"}')
    done = bootlake("gate", write("fine.log", cluster(13)), "absent.log", "lost", *options)
    assert done.returncode == 3 and "2 inputs could not be judged" in done.stderr
    assert before[0] == files(history)
    assert before[1] == {path: path.stat().st_mtime_ns for path in history.path.rglob("*")}
    assert {path.name for path in tmp_path.glob("*")} == {"fine.log", "lost", "scratch"}
    assert [path.name for path in Path("scratch").iterdir()] == [".keep"]


def test_store_of_an_older_format_is_read_as_it_is():
    lake = Lake(shutil.copytree(DATA / "store-format-1", "old"))
    before = files(lake)
    assert gated(lake, cluster(13), labels={}).recent_cluster_count == 1
    assert files(lake) == before


def test_by_none_holds_a_change_to_the_whole_store():
    lake = fleet({f"{n}.log": boot(2, start=day(n)) for n in range(12)}, labels={"job": "a"})
    result = lake.gate(write("new.log", boot(30, start=day(12))), labels={"job": "b"}, by="none")
    assert result.findings["finding", "cohort"].rows() == [("slower", None)]


@pytest.fixture(scope="module")
def flaky(tmp_path_factory):
    """In one job a few clusters hang or crash, in one many do, and one is new."""
    ci = CI(tmp_path_factory.mktemp("flaky") / "logs")
    for number in range(40):
        ci.build(number // 4, "few", hangs=number in (3, 17, 30), crashes=number in (5, 21, 33))
        ci.build(number // 4, "many", hangs=number % 7 == 0)
    ci.nights(range(3), "new", builds=1)
    lake = Lake(ci.folder.parent / "store")
    lake.ingest(ci.folder)
    return lake


@pytest.mark.parametrize(
    ("job", "fault", "status"),
    [
        ("few", {}, 0),
        ("few", {"hangs": True}, 4),
        ("few", {"crashes": True}, 4),
        ("few", {"slower": 2.1}, 4),
        ("many", {"hangs": True}, 3),
        ("new", {}, 3),
    ],
)
def test_one_run_passes_only_if_it_was_judged_and_is_sound(flaky, job, fault, status):
    build = CI("change").build(11, job, kind="presubmit", **fault)
    assert bootlake("gate", build, "--store", flaky.path, without=["causes"]).returncode == status


def test_an_early_hang_is_one_finding_though_the_last_stored_night_had_a_later_one(flaky):
    build = CI("change", 100).build(11, "few", kind="presubmit", log=boot(2, start=day(11)))
    findings = flaky.gate(build, until=day(7).date()).findings
    assert findings["subject"].to_list() == ["service:kube-system/kube-dns"]

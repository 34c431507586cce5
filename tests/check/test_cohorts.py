"""`check` judges each cohort by itself, and counts clusters and changes."""

import pytest

from bootlake import Lake
from logs import allocated, boot, day, group, log, write
from stores import fleet, shared_fleet

pytestmark = pytest.mark.usefixtures("no_causes")

BY_PATH = r"/logs/(?P<job>[a-z-]+)/"
DNS, CNI, LAST = allocated("kube-system/kube-dns"), group("cilium.io"), allocated("shop/cart")


def found(result):
    return result.open_findings["finding", "subject", "cohort"].rows()


def healthy(number, run, cni_s=40):
    """Times vary a little with `run`."""
    records = [(6, DNS), (cni_s + run / 10, CNI), (cni_s + 10 + run / 10, LAST)]
    return boot(2, *records, start=day(number, 600 * run))


def crash_loop(count, start):
    return "".join(log((1, "F no etcd"), start=day(start, 10 * n)) for n in range(count))


def test_crash_loop_in_the_baseline_hides_neither_a_slowdown_nor_crashes():
    logs = {f"{d}-{n}": healthy(d, n) for d in range(3) for n in range(20)}
    logs |= {"loop": crash_loop(300, start=1)}
    logs |= {f"slow-{n}": healthy(3, n, cni_s=70) for n in range(20)}
    for n in range(8):
        logs[f"slow-{n}"] += log((99, "F no etcd"), start=day(3, 600 * n), version=None)
    result = fleet(logs).check(until="2026-05-31")
    assert result.findings["finding", "baseline_run_count", "recent_run_count"].rows() == [
        ("fatal", 61, 20),
        ("slower", 60, 20),
    ]


def test_milestone_beside_the_chain_is_judged_too():
    late = {
        "in-the-chain": ["a.io"],
        "racing": ["b.io"],
        "in-half-of-the-clusters": ["some.io"],
        "all-together": ["a.io", "b.io", "some.io"],
    }

    def text(job, number, run):
        times = {"a.io": 40, "b.io": 38 + run % 3 * 3} | ({"some.io": 36 + run} if run % 2 else {})
        own = late[job] if number == 2 else []
        records = [(at + 30 * (name in own), group(name)) for name, at in times.items()]
        return boot(
            2, (6, DNS), *sorted(records), start=day(number, run), pid=list(late).index(job)
        )

    logs = {f"{job}/{d}-{n}": text(job, d, n) for job in late for d in range(3) for n in range(12)}
    assert sorted(found(fleet(logs, label_from=BY_PATH).check(until="2026-05-30"))) == sorted(
        ("slower", f"service:kube-system/kube-dns -> group:{own[0]}", f"job={job}")
        for job, own in late.items()
    )


def test_log_of_an_aborted_build_lacks_nothing():
    logs = {f"{n}/SUCCESS/log": healthy(n // 20, n % 20) for n in range(25)}
    logs |= {f"{n}/ABORTED/log": boot(2, start=day(1, n)) for n in range(30, 35)}
    lake = fleet(logs, label_from=r"/logs/(?P<build>\d+)/(?P<result>\w+)/")
    assert lake.check(until="2026-05-29").ok


def test_losses_with_different_causes_are_each_named():
    logs = {f"{d}-{n}": healthy(d, n) for d in range(2) for n in range(20)}
    logs |= {f"hung-{n}": boot(2, start=day(2, n)) for n in range(6)}
    logs |= {f"last-{n}": boot(2, (6, DNS), (40, CNI), start=day(2, 9 + n)) for n in range(6)}
    logs |= {f"fine-{n}": healthy(2, n + 1) for n in range(6)}
    result = fleet(logs).check(until="2026-05-30")
    assert result.findings["subject"].to_list() == [
        "service:kube-system/kube-dns",
        "service:shop/cart",
    ]
    assert result.findings["detail"][0].endswith(
        "of 40 before, since Sat 30 May; 1 more milestone is lost with it"
    )


@pytest.mark.parametrize(
    ("change_count", "expected"),
    [(1, []), (10, ["fatal"])],
)
def test_one_bad_change_raises_nothing_however_often_it_is_pushed(change_count, expected):
    folder = "{}/presubmit/{}/{}/log".format
    logs = {
        folder(n, n, "SUCCESS"): healthy(0, n % 50).replace("  1 ", f"{n:3} ") for n in range(150)
    }
    for n in range(10):
        # Each build makes three clusters, and the last is healthy.
        crashes = [boot(2, (50, "F bad change"), start=day(1, n + at)) for at in (0, 100)]
        logs[folder(900 + n, 900 + n % change_count, "FAILURE")] = "".join(
            [*crashes, healthy(1, n + 1)]
        )
    pattern = r"/logs/(?P<build>\d+)/(?P<build_type>\w+)/(?P<change>\d+)/(?P<result>\w+)/"
    path = fleet(logs, label_from=pattern).path
    write("bootlake.toml", '[budgets]\n"group:cilium.io" = 48')
    assert Lake(path).check(until="2026-05-29").findings["finding"].to_list() == expected


@pytest.fixture(scope="module")
def rhythms(tmp_path_factory):
    """Day 0 is Thursday, 28 May. No job runs after Tuesday, 23 June."""
    days = {
        "daily": range(27),
        "weekdays": [n for n in range(26) if day(n).weekday() < 5],
        "weekly": range(0, 27, 7),
        "retired": range(5),
    }
    logs = {
        f"{job}/{n}": log(start=day(n, number))
        for number, (job, own) in enumerate(days.items())
        for n in own
    }
    return shared_fleet(tmp_path_factory.mktemp("rhythms"), logs, label_from=BY_PATH)


@pytest.mark.parametrize(
    ("until", "jobs"),
    [
        ("2026-06-14", ["retired"]),
        ("2026-06-21", []),
        ("2026-06-23", ["weekdays"]),
        ("2026-06-25", ["daily", "weekdays", "weekly"]),
    ],
    ids=["13 days silent", "Sunday", "Tuesday", "Thursday"],
)
def test_no_runs_follows_each_cohorts_rhythm(rhythms, until, jobs):
    assert found(rhythms.check(until=until)) == [("no_runs", "runs", f"job={job}") for job in jobs]


def test_old_logs_name_the_until_that_would_judge_them(rhythms):
    hint = "the newest run started at 2026-06-19 10:00 UTC, and --until 2026-06-19 would judge it"
    sunday = rhythms.check(until="2026-06-21", where={"job": "weekdays"})
    assert sunday.ok and hint in sunday.remarks[0] and not sunday.is_all_clear
    assert sunday.verdict.endswith("No job has run since Fri 19 June 2026, and none was due.")
    details = rhythms.check(until="2027-01-01").findings["detail"]
    assert "--until 2026-06-23 would" in details[0] and "broken" not in details[0]


def test_version_that_was_upgraded_is_no_silence():
    logs = {str(n): log(start=day(n), version=f"v1.{30 + n // 3}.0") for n in range(4)}
    assert fleet(logs).check(until="2026-05-31", by="version").ok


def test_budgets_for_all_and_for_one_job():
    logs = {f"{job}/0": healthy(0, n) for n, job in enumerate(["lost", "cut", "slow", "allowed"])}
    logs |= {
        "lost/1": boot(2, (6, DNS), (70, LAST), start=day(1)),
        "cut/1": boot(2, (6, DNS), start=day(1, 1)),
        "slow/1": healthy(1, 2, cni_s=70),
        "allowed/1": healthy(1, 3, cni_s=70),
        **{f"calico/{n}": boot(2, (70, LAST), start=day(n, 4)) for n in range(2)},
    }
    write(
        "bootlake.toml",
        '[budgets]\n"group:cilium.io" = 60\n'
        '[jobs.allowed.budgets]\n"group:cilium.io" = 90\n[jobs.alowed.budgets]\nserving = 1\n'
        '[[acknowledged]]\nfinding = "budget"\njob = "sl*"\nreason = "known"',
    )
    result = fleet(logs, label_from=BY_PATH).check(until="2026-05-29")
    assert result.findings["cohort", "recent", "acknowledged"].rows() == [
        ("job=lost", 70, None),
        ("job=slow", 70.2, "known"),
    ]
    assert "never came" in result.findings["detail"][0]
    assert "job=alowed; the nearest value is 'allowed'" in result.remarks[-1]


def test_runs_with_no_build_type_stay_in_their_jobs_baseline(lake):
    for number, kind in enumerate([{}, {"build_type": "periodic"}, {"build_type": "presubmit"}]):
        labels = {"job": "a", "build": str(number), **kind}
        lake.ingest(write(f"{number}.log", log(start=day(number))), labels=labels)
    assert lake.sql("SELECT cohort FROM runs ORDER BY started_at")["cohort"].to_list() == [
        "job=a, build_type=periodic",
        "job=a, build_type=periodic",
        "job=a, build_type=presubmit",
    ]
    write("bootlake.toml", 'by = ["build", "job"]')
    assert Lake(lake.path).query("jobs")["cohort"][0] == "build=0, job=a"


def test_a_few_pull_requests_set_no_rhythm():
    logs = {f"{n}.log": boot(2, start=day(0, 3600 * n)) for n in range(3)}
    lake = fleet(logs, labels={"job": "pr", "build_type": "presubmit"})
    assert lake.check(until=day(4).date()).ok
    assert lake.check(until=day(10).date()).findings["finding"].to_list() == ["no_runs"]

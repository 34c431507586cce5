"""Every output is asked the same questions of a generated month, and must give its truth."""

import html
import re
from dataclasses import replace
from datetime import datetime, time, timedelta
from itertools import pairwise
from statistics import median

import duckdb
import polars as pl
import pytest
from pytest import approx

from benchmarks.month import JOBS, LAST_DAY, write_month
from bootlake import Lake
from bootlake.example.made_up import CONTROL_PLANE, SLOW_NIGHTS
from logs import allocated, boot, day, group, write
from stores import bootlake, fleet, shared_fleet

pytestmark = pytest.mark.slow

SLOW = replace(JOBS[0], system="prow", has_presubmits=False, builds_a_night=4)
FAILING = JOBS[2]
NIGHTS = 15  # the baseline, and the last night
LAST_NIGHT = datetime.combine(LAST_DAY, time())


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    builds = write_month(folder / "logs", 3, [SLOW, FAILING], NIGHTS)
    options = ("--store", folder / "store", "--until", LAST_DAY)
    assert bootlake("nightly", folder / "logs", "--out", folder / "out", *options).returncode == 4
    return Lake(folder / "store"), folder / "out", builds


def truth(job, builds):
    """The longest phase, its usual time, the median total time, and the share of failed builds."""
    own = [build for build in builds if build.job == job.name]
    logged = [build for build in own if build.reached]
    normal_until = LAST_NIGHT - timedelta(days=SLOW_NIGHTS - 1 if job.slower else 0)
    usual = [build.reached for build in logged if build.started_at < normal_until]
    names = [name for name, _ in (*CONTROL_PLANE, *job.add_ons)]
    seconds = {(a, b): median(each[b] - each[a] for each in usual) for a, b in pairwise(names)}
    longest = max(seconds, key=seconds.get)
    return (
        *longest,
        seconds[longest],
        median(build.reached[names[-1]] for build in logged),
        sum(build.result == "FAILURE" for build in own) / len(own),
    )


QUESTIONS = """
SELECT from_milestone, to_milestone, usual_s,
    (SELECT median(total_s) FROM bootstraps WHERE job = '{job}'),
    (SELECT avg((outcome = 'failed')::INTEGER) FROM builds WHERE job = '{job}')
FROM phases WHERE job = '{job}' ORDER BY duration_s DESC LIMIT 1
"""


@pytest.fixture(scope="module")
def stock(night):
    return duckdb.connect().execute(night[0].duckdb_script())


@pytest.fixture(scope="module")
def checked(night):
    return night[0].check(until=LAST_DAY).findings


@pytest.mark.parametrize("job", [SLOW, FAILING], ids=lambda job: job.name)
def test_every_output_gives_the_truth(night, stock, checked, job):
    lake, out, builds = night
    expected = start, end, usual_s, total_s, _ = truth(job, builds)

    plain = duckdb.connect()
    for path in (out / "tables").iterdir():
        plain.read_parquet(str(path)).create_view(path.stem)
    assert plain.sql(QUESTIONS.format(job=job.name)).fetchall()[0] == approx(expected)
    assert lake.sql(QUESTIONS.format(job=job.name), until=LAST_DAY).row(0) == approx(expected)
    assert stock.sql(QUESTIONS.format(job=job.name)).fetchall()[0][3:] == approx(expected[3:])

    stored = pl.read_parquet(lake.path / "current/milestones/*.parquet").filter(job=job.name)
    totals = stored.group_by("cluster_id").agg(pl.max("elapsed_s"))["elapsed_s"]
    outcomes = pl.read_parquet(lake.path / "current/builds/*.parquet").filter(job=job.name)
    assert (totals.median(), (outcomes["outcome"] == "failed").mean()) == approx(expected[3:])

    phases = pl.read_csv(out / "phase_times.csv").filter(job=job.name).sort("p50_s")
    summary = pl.read_csv(out / "jobs.csv").filter(job=job.name)
    in_csv = phases["from_milestone", "to_milestone", "usual_s"].row(-1)
    assert in_csv + summary["total_p50_s", "failure_rate"].row(0) == approx(expected)
    assert phases["p50_s"].sum() == approx(total_s, rel=0.05)

    findings = checked.filter(job=job.name)
    if job.slower:
        assert findings["subject", "baseline"].rows() == [(f"{start} -> {end}", approx(usual_s))]
    else:
        assert findings["finding"].to_list() == ["failing"]

    last = max((b for b in builds if b.job == job.name and b.reached), key=lambda b: b.started_at)
    shown = lake.show(f"{job.name}/{last.build}", until=LAST_DAY).rows.filter(what="milestone")
    longest = shown.drop_nulls("phase").sort("duration_s")["phase", "usual_s"].row(-1)
    assert longest == (f"{start} -> {end}", approx(usual_s))
    assert shown["elapsed_s"].max() == approx(max(last.reached.values()))

    page = " ".join(
        html.unescape(re.sub("<[^>]*>", " ", (out / "report.html").read_text())).split()
    )
    recent = [b for b in builds if b.job == job.name and b.started_at > LAST_NIGHT]
    passed = f"{sum(b.result == 'SUCCESS' for b in recent)} of {len(recent)}"
    recent_s = median(max(b.reached.values()) for b in recent if b.reached)
    usual_total_s = summary["usual_total_s"].item()
    assert re.search(rf"{job.name} [^%]* {passed} {recent_s:.1f} s \S+ {usual_total_s:.1f} s", page)
    assert re.search(rf"{start} → {end} [\d.]+ s {usual_s:.1f} s", page)


def test_files_have_the_common_columns_and_no_map(night):
    common = {"job", "branch", "build_type", "cohort", "build_id", "cluster_id", "started_at"}
    found = {path.stem: pl.read_parquet(path) for path in (night[1] / "tables").iterdir()}
    assert found.keys() == {"builds", "bootstraps", "phases", "delays", "findings", "critical_path"}
    for name, rows in found.items():
        assert common - set(rows.columns) == ({"cluster_id"} if name == "builds" else set())
        assert (
            rows.height and not rows["job", "cohort", "started_at"].null_count().sum_horizontal()[0]
        )
        assert not any(kind.is_nested() for kind in rows.dtypes)
    key = ["cluster_id", "to_milestone", "usual_s"]
    assert sorted(found["delays"][key].rows()) == sorted(
        found["phases"].filter("is_delayed")[key].rows()
    )


def test_each_label_is_a_column_even_if_its_name_is_taken(only_own_queries):
    lake = fleet({"a.log": boot(2)}, labels={"build": "1", "provider": "x", "Outcome": "y"})
    lake.export("out")
    for name in ("builds", "bootstraps"):
        row = pl.read_parquet(f"out/tables/{name}.parquet")["provider", "label_Outcome", "outcome"]
        assert row.rows() == [("x", "y", "unknown")]


@pytest.mark.parametrize("name", ["bootstraps", "phases", "delays"])
def test_since_chooses_rows_and_changes_none(night, name):
    lake, since = night[0], LAST_DAY - timedelta(days=1)
    whole = lake.sql(f"FROM {name} WHERE started_at >= '{since}' ORDER BY ALL", until=LAST_DAY)
    shown = lake.sql(f"FROM {name} ORDER BY ALL", since=since, until=LAST_DAY)
    assert whole.height and shown.rows() == whole.rows()


def test_since_hides_no_slowdown(night, checked):
    assert night[0].check(since=LAST_DAY, until=LAST_DAY).findings.equals(checked)
    assert night[0].sql("FROM findings", since=LAST_DAY, until=LAST_DAY).equals(checked)


def test_samples_have_two_delays_and_none_is_of_004(samples):
    delays = samples.sql(
        "SELECT run_name[:3], cause FROM delays JOIN runs USING (run_id) ORDER BY 1"
    )
    assert delays.rows() == [("002", "etcd"), ("003", "unknown")]


def test_phase_that_is_long_only_because_the_milestone_before_came_early_is_no_delay():
    def text(a_s, b_s, number):
        return boot(2, (a_s, group("a.io")), (b_s, group("b.io")), start=day(number))

    logs = {f"usual{n}": text(20 + n / 10, 24 + n / 10, n) for n in range(8)}
    lake = fleet(logs | {"early": text(14, 24.5, 8), "late": text(20, 30, 9)})
    found = lake.sql("SELECT run_name, to_milestone FROM delays JOIN runs USING (run_id)")
    assert found.rows() == [("late", "group:b.io")]
    assert lake.query("attention")["run_name", "reason"].rows() == [("late", "slow_phase")]


@pytest.mark.parametrize(("b_s", "finding_count"), [(50, 0), (60, 1)])
def test_nor_is_such_a_phase_a_finding_if_it_stays_so(no_causes, b_s, finding_count):
    def text(number):
        times = (40, 50) if number < 42 else (20, b_s)
        a, b = (seconds + number % 5 / 10 for seconds in times)
        return boot(2, (a, group("a.io")), (b, group("b.io")), start=day(number // 3, number))

    lake, until = fleet({f"{n}.log": text(n) for n in range(51)}), day(16).date()
    assert lake.check(until=until).findings.height == finding_count
    assert lake.sql("FROM delays", since=until, until=until).height == 3 * finding_count


@pytest.fixture(scope="module")
def overtaken(tmp_path_factory):
    """From night 20 on, a.io comes after 90 s and not 20. So it falls behind b.io, at 50."""

    def text(night):
        times = {"a.io": 20 if night < 20 else 90, "b.io": 50}
        return boot(2, *sorted((at, group(name)) for name, at in times.items()), start=day(night))

    return shared_fleet(tmp_path_factory.mktemp("late"), {f"{n}.log": text(n) for n in range(46)})


@pytest.mark.parametrize("last", [22, 30, 45])
def test_milestone_that_falls_behind_another_keeps_its_finding_and_ends_the_total(
    overtaken, no_causes, last
):
    until = day(last).date()
    with overtaken.connect(until=until) as connection:
        found = connection.sql("SELECT subject, baseline, recent FROM findings").fetchall()
        totals = "SELECT total_s, usual_total_s FROM bootstraps ORDER BY started_at"
        assert found == [("serving -> group:a.io", 18, 88)]
        assert connection.sql(totals).fetchall() == [(50, 50)] * 20 + [(90, 50)] * (last - 19)
    days = overtaken.query("summary", {"period": "day"}, until=until)
    assert days["total_p50_s"].to_list() == [50] * 20 + [90] * (last - 19)


def a_b_and_then_c(a, b, c_takes=10):
    return {"a": a, "b": b, "c": max(a, b) + c_takes}


def late_once_and_slower_now(night):
    a = 20 if night < 30 else 45
    return {"a": 90 if 5 <= night < 9 else a, "b": a + 30}


# By job: when its API groups come on a night, and the phases that are slower on nights 22 and 39.
ORDERS = {
    "sped-up": (lambda n: a_b_and_then_c(70 if n < 15 else 30, 50), [], []),
    "racers-sped-up": (
        lambda n: {"a": 49 + n % 2 * 2, "b": 50} if n < 15 else {"a": 20, "b": 38},
        [],
        [],
    ),
    "waits-for-both": (
        lambda n: a_b_and_then_c(20 if n < 15 else 90, 50, 10 if n < 35 else 25),
        ["serving -> a"],
        ["a -> c", "serving -> a"],
    ),
    "both-slower": (
        lambda n: {"a": 20 if n < 15 else 90, "b": 40 if n < 32 else 65},
        ["serving -> a"],
        ["serving -> a", "serving -> b"],
    ),
    "caught-up": (lambda n: {"a": 20 if n < 15 else 50.1, "b": 50}, *[["serving -> a"]] * 2),
    "late-once": (late_once_and_slower_now, [], ["serving -> a"]),
}


def test_change_of_order_neither_makes_nor_hides_a_finding(no_causes):
    logs = {}
    for pid, (job, (times, *_)) in enumerate(ORDERS.items(), 1):
        for night in range(40):
            records = sorted((at, group(name + ".io")) for name, at in times(night).items())
            logs[f"{job}/{night}.log"] = boot(2, *records, start=day(night), pid=pid)
    lake = fleet(logs, label_from=r"/logs/(?P<job>[^/]+)/")
    for place, last in enumerate((22, 39), 1):
        found = {job: [] for job in ORDERS}
        for job, subject in sorted(
            lake.check(until=day(last).date()).findings["job", "subject"].rows()
        ):
            found[job].append(subject.replace("group:", "").replace(".io", ""))
        assert found == {job: case[place] for job, case in ORDERS.items()}


@pytest.mark.parametrize(("c_takes", "expected"), [(10, ["a"]), (40, ["a"]), (60, ["a", "c"])])
def test_phase_that_only_waits_for_a_delayed_one_is_no_delay(no_causes, c_takes, expected):
    def text(night, *times):
        records = sorted((at, group(name + ".io")) for name, at in a_b_and_then_c(*times).items())
        return boot(2, *records, start=day(night))

    logs = {f"{n}.log": text(n, 20, 50) for n in range(12)}
    lake = fleet(logs | {"late.log": text(12, 90, 50, c_takes)})
    delayed = "SELECT to_milestone[7] FROM phases WHERE is_delayed ORDER BY 1"
    assert lake.sql(delayed, until=day(12).date()).to_series().to_list() == expected


def test_cluster_that_lacks_one_of_two_racers_has_no_total_time_and_passes_no_gate(no_causes):
    def text(night, **times):
        records = sorted((at, group(f"{name}.io")) for name, at in times.items())
        return boot(2, *records, start=day(night))

    logs = {f"{n}.log": text(n, a=(40, 44, 40)[n % 3], b=(45, 41, 45)[n % 3]) for n in range(18)}
    lake = fleet(logs | {"no-a.log": text(17.1, b=41), "no-b.log": text(17.2, a=40)})
    totals = "SELECT total_s FROM bootstraps ORDER BY started_at"
    expected = [*[45, 44, 45] * 6, None, None]
    assert lake.sql(totals, until=day(17).date())["total_s"].to_list() == expected
    result = lake.gate(write("change.log", text(18, b=41)), year=2026)
    assert "group:a.io" in " ".join([*result.findings["subject"], *result.remarks])


def test_since_does_not_change_what_is_missed_at_the_edge_of_the_history():
    def text(number):
        return boot(2, *[(9, group("a.io"))] * (not 4 <= number < 9), (30, "x"), start=day(number))

    lake = fleet({f"{n}.log": text(n) for n in range(21)})
    options, since = {"until": day(20).date(), "baseline_days": 15}, day(5).date()
    whole = lake.sql(f"FROM phases WHERE started_at >= '{since}' ORDER BY ALL", **options)
    assert lake.sql("FROM phases ORDER BY ALL", since=since, **options).rows() == whole.rows()


def test_loss_that_stands_is_missed_in_every_output(no_causes):
    def text(number):
        lost = [(10, group("a.io"))] * (number < 12)
        return boot(2, *lost, (30, allocated("shop/cart")), start=day(number // 2, number))

    lake, until = fleet({f"{n}.log": text(n) for n in range(26)}), day(12).date()
    assert lake.check(until=until).findings["finding", "subject"].rows() == [
        ("missing", "group:a.io")
    ]
    times = lake.query("milestone_times", until=until).filter(milestone="group:a.io")
    assert times["reached", "missed"].rows() == [(12, 14)]
    assert lake.sql("FROM delays WHERE duration_s IS NULL", until=until).height == 14
    assert lake.query("attention", until=until).filter(reason="missed").height == 14
    assert (
        lake.show("25.log", until=until).rows.filter(what="missed")["detail"].item() == "group:a.io"
    )


@pytest.fixture(scope="module")
def one_unread(tmp_path_factory):
    """The last build of the job `a` has a second node, whose log is broken."""
    logs = tmp_path_factory.mktemp("unread") / "logs"
    for job in "ab":
        for number in range(15):
            finished = f'{{"timestamp": {day(number, 60).timestamp()}, "result": "SUCCESS"}}'
            write(logs / f"{job}/{100 + number}/finished.json", finished)
            for node in ("n1", "n2") if number < 14 or job == "b" else ("n1",):
                text = boot(2, start=day(number), pid=ord(job) + 9 * int(node[1]))
                write(logs / f"{job}/{100 + number}/{node}/kube-apiserver.log", text)
    write(logs / "a/114/n2/kube-apiserver.log.gz", b"\x1f\x8b broken")
    lake = Lake(logs.parent / "store")
    assert lake.ingest(logs, label_from=r"/(?P<node>n\d)/kube").failed == 1
    return lake


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ({"job": "a"}, 1),
        ({"job": "b"}, 0),
        ({"node": "n2"}, 1),
        ({"node": "n2", "job!": "a"}, 0),
    ],
    ids=str,
)
def test_unread_log_is_no_all_clear_for_any_runs_that_it_can_be_among(one_unread, where, count):
    result = one_unread.check(until=day(14).date(), where=where)
    assert (result.failed_input_count, result.verdict.count("Could not read")) == (count, count)


def test_unread_log_excuses_the_silence_of_its_own_job_alone_under_any_filter(lake):
    """The last build of `a` began before the recent runs, and ended among them."""
    for job in "ab":
        for number in range(14):
            finished = f'{{"timestamp": {day(number, 60).timestamp()}, "result": "SUCCESS"}}'
            write(f"logs/{job}/{100 + number}/finished.json", finished)
            text = boot(2, start=day(number), pid=ord(job))
            write(f"logs/{job}/{100 + number}/n1/kube-apiserver.log", text)
    write("logs/a/114/started.json", f'{{"timestamp": {day(13, 600).timestamp()}}}')
    write(
        "logs/a/114/finished.json", f'{{"timestamp": {day(16).timestamp()}, "result": "SUCCESS"}}'
    )
    write("logs/a/114/n1/kube-apiserver.log.gz", b"\x1f\x8b broken")
    assert lake.ingest("logs", label_from=r"/(?P<node>n\d)/kube").failed == 1
    for where in ({}, {"node": "n1"}):
        result = lake.check(until=day(16).date(), where=where)
        assert result.findings["finding", "cohort"].rows() == [("no_runs", "job=b")]
        assert result.failed_input_count == 1

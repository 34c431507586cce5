"""Findings say since when and what changed, stand until they are fixed, and come one to a cause."""

import random
from datetime import date

import pytest
from pytest import approx

from bootlake import BootlakeError, Lake
from logs import allocated, boot, day, group, write
from stores import bootlake, fleet, shared_fleet

pytestmark = pytest.mark.usefixtures("no_causes")

DNS, CNI, LAST = allocated("kube-system/kube-dns"), group("cilium.io"), allocated("shop/cart")
PHASE = "service:kube-system/kube-dns -> group:cilium.io"
BY_PATH = r"/logs/(?P<job>[a-z-]+)/(?P<build>\d+-\d)/(?P<pool>\w+)/(?P<image>\w+)/"
RNG = random.Random(1)


def cluster(night, run, *more, cni_s=40, pace=1, upto=3, **options):
    times = [6, 6 + cni_s * RNG.uniform(0.95, 1.05)]
    records = [*zip([*times, times[1] + 10], [DNS, CNI, LAST], strict=True)][:upto]
    records = [(pace * at, text) for at, text in records]
    return boot(2 * pace, *records, *more, start=day(night, RNG.uniform(0, 9000) + run), **options)


def generated(run):
    name = "".join(RNG.choices("bcdfghjklmnpqrstvwxz2456789", k=5 + 2 * (run % 2)))
    return 70, f"W Terminating all watchers from cacher foo{name}.mygroup.example.com"


def of_job(job, night, run):
    """Each job's fault begins on night 16, Saturday 13 June."""
    is_on = night >= 16
    match job:
        case "upgraded" if is_on:
            return cluster(
                night, run, (200, "W pull is slow"), cni_s=(70, 66, 140)[run], version="v1.30.4"
            )
        case "fixed" if 16 <= night < 18:
            return cluster(night, run, cni_s=70)
        case "single" if is_on:
            return cluster(night, run, cni_s=90)
        case "hosts" if is_on:
            return cluster(night, run, pace=1.5)
        case "pool" if is_on and run == 0:
            return cluster(night, run, cni_s=120)
        case "lost" if is_on:
            return cluster(night, run, (70, "E cannot pull the image"), upto=1)
        case "crash" if is_on:
            errors = [(20, "E etcd is gone"), (21, "W closing watchers"), (99, "F no storage")]
            return cluster(night, run, *errors, upto=1)
        case "noisy":
            news = [(80, "E disk is full")] * (is_on and run == 0)
            return cluster(night, run, *(generated(n) for n in range(6)), *news)
    return cluster(night, run)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    logs = {}
    for job in ("upgraded", "fixed", "single", "hosts", "pool", "lost", "crash", "noisy"):
        for night in range(22):
            for run in range(1 if job == "single" else 3):
                # The image changes four nights before the fault, and is no part of it.
                folder = f"{job}/{night}-{run}/{'abc'[run]}/{'new' if night >= 12 else 'old'}"
                logs[f"{folder}/log"] = of_job(job, night, run)
    return shared_fleet(tmp_path_factory.mktemp("jobs"), logs, label_from=BY_PATH)


@pytest.fixture(scope="module")
def sixth_night(jobs):
    return jobs.check(until="2026-06-18").findings


def test_each_fault_is_one_finding_that_still_stands_on_its_sixth_night(sixth_night):
    assert sorted(sixth_night["cohort", "finding", "subject", "shape", "changed"].rows()) == [
        ("job=crash", "fatal", "runs", None, None),
        ("job=hosts", "slower", "start -> service:shop/cart", "step", None),
        ("job=lost", "missing", "group:cilium.io", None, None),
        (
            *("job=noisy", "new_message", "disk is full", None),
            "pool a (in 6 of 6 affected, and 0 of 12 others)",
        ),
        ("job=pool", "slower", PHASE, "tail", "pool a (in 6 of 6 affected, and 0 of 12 others)"),
        ("job=single", "slower", PHASE, "step", None),
        ("job=upgraded", "slower", PHASE, "step", "version v1.30.3 -> v1.30.4"),
    ]
    assert set(sixth_night["since"]) == {date(2026, 6, 13)}


def test_numbers_and_words(sixth_night):
    rows = {row["cohort"]: row for row in sixth_night.to_dicts()}
    columns = ("baseline", "recent", "baseline_run_count", "recent_run_count")
    expected = {
        "upgraded": (40, 70, 48, 18),
        "hosts": (56, 84, 48, 18),
        "pool": (40, 120, 48, 18),
        "crash": (0, 1, 27, 18),
        "lost": (1, 0, 27, 18),
        "noisy": (0, 6, 27, 18),
    }
    for job, numbers in expected.items():
        assert [rows[f"job={job}"][name] for name in columns] == approx(numbers, 0.05), job
    assert rows["job=crash"]["detail"] == (
        "in 18 of 18 recent clusters a server ended fatally, against 0 of 27 before, "
        "since Sat 13 June; in the same clusters, group:cilium.io is not reached, "
        'the message "no storage" is new (and 2 more)'
    )
    assert rows["job=lost"]["detail"].endswith('the message "cannot pull the image" is new')
    assert " s in 6 of 18 clusters, up from " in rows["job=pool"]["detail"]


def test_example_is_a_typical_slow_run_of_the_last_night(sixth_night):
    assert sixth_night.filter(cohort="job=upgraded")["title"].item().split(", ")[1] in (
        "21-0",
        "21-1",
    )


def test_first_night_at_one_run_a_night_is_no_finding_and_no_all_clear(jobs):
    result = jobs.check(until="2026-06-13", where={"job": "single"})
    assert result.ok and "not everything could be judged" in result.verdict
    assert len(result.remarks) == 1 and f"{PHASE} took " in result.remarks[0]


def test_findings_stand_through_a_night_off_but_not_beyond_the_baseline(jobs):
    def kinds(**filters):
        return jobs.check(where={"job": ["upgraded", "lost"]}, **filters).findings["finding"]

    assert set(kinds(until="2026-06-19")) == {"no_runs", "missing", "slower"}
    assert set(kinds(until="2026-07-19")) == {"no_runs"}
    assert set(kinds(until="2026-06-18", baseline_days=5)) == {"missing"}


@pytest.mark.parametrize(("until", "is_open"), [("2026-06-18", False), ("2026-06-17", True)])
def test_acknowledgement_runs_out(jobs, until, is_open):
    write("bootlake.toml", f'[[acknowledged]]\nfinding = "slower"\nreason = "x"\nuntil = {until}')
    result = Lake(jobs.path).check(until="2026-06-18", where={"job": "upgraded"})
    assert result.ok != is_open
    assert result.findings["detail"].item().endswith(f"acknowledged until {until}") == is_open


def test_acknowledgement_needs_a_day():
    write("bootlake.toml", '[[acknowledged]]\nfinding = "slower"\nreason = "x"\nuntil = "soon"')
    with pytest.raises(BootlakeError, match=r"'acknowledged\.until' must be a day"):
        Lake()


def test_new_messages_query_leaves_generated_names_out_too(jobs):
    news = jobs.query("new_messages", until="2026-06-13", where={"job": "noisy"})
    assert news["template"].to_list() == ["disk is full"]


def test_one_crash_is_one_finding_and_a_budget_does_not_repeat_it():
    logs = {f"{n}": cluster(n, 0) for n in range(12)} | {"died": of_job("crash", 16, 0)}
    write("bootlake.toml", '[budgets]\n"group:cilium.io" = 60')
    findings = fleet(logs).check(until="2026-06-13").findings
    assert findings["finding", "subject"].rows() == [("new_message", "no storage")]


def test_later_fault_is_a_finding_of_its_own_and_an_old_one_stands_beyond_the_baseline():
    def text(night, run):
        if night >= 16 and run == 0:
            return cluster(night, run, (99, f"F no {'quorum' if night >= 26 else 'storage'}"))
        return cluster(night, run)

    lake = fleet({f"{night}-{run}": text(night, run) for night in range(32) for run in range(3)})
    assert lake.check(until="2026-06-27").findings["finding", "subject", "since"].rows() == [
        ("fatal", "runs", date(2026, 6, 13)),
        ("new_message", "no quorum", date(2026, 6, 23)),
    ]
    assert "fatal" in lake.check(until="2026-06-28").findings["finding"]


def test_messages_are_one_only_if_they_differ_in_a_generated_name():
    animals = ["otter", "heron", "tapir", "lemur", "bison", "gecko", "koala", "moose", "panda"]
    old = ["hook a.example.io refused", "hook b.example.io refused", "dial: code 14"]
    new = [
        *(f"cannot sync widget {name}" for name in ("q7xk2", "b4nn9", "zz5tr", "aloha")),
        "the namespace walrus is still there",
        "hook c.example.io refused",
        "dial: code unavailable",
        "quorum has been lost",
    ]

    def printing(night, run, texts):
        return cluster(night, run, *((70, f"E {text}") for text in texts))

    logs = {
        f"{night}-{run}": printing(night, run, [*old, f"the namespace {animal} is still there"])
        for night, animal in enumerate(animals)
        for run in range(2)
    }
    findings = fleet(logs | {"new": printing(9, 0, new)}).check(until="2026-06-06").findings
    assert sorted(findings["subject"]) == [
        "cannot sync widget <id>",
        "dial: code unavailable",
        "hook c.example.io refused",
        "quorum has been lost",
    ]


def test_what_is_printed_is_capped_and_the_file_is_not():
    errors = [(70, "E " + "again " * count) for count in range(1, 31)]
    lake = fleet({f"{n}": cluster(0, n) for n in range(10)} | {"new": cluster(1, 0, *errors)})
    options = ("--store", lake.path, "--until", "2026-05-29")
    done = bootlake("check", *options)
    assert done.stdout.count("new_message: ") == 10 and "and 20 more" in done.stdout
    assert "30 findings" in done.stderr
    assert bootlake("check", *options, "--format", "csv").stdout.count("\nnew_message,") == 30


def test_night_of_aborted_builds_or_of_an_unreached_done_is_no_all_clear():
    logs = {f"aio/{n}/kube-apiserver.log": cluster(n, 0) for n in range(12)}
    lake = fleet(logs, label_from=r"/logs/(?P<job>\w+)/(?P<build>\d+)/")
    assert lake.check(until="2026-06-08").is_all_clear
    typo = Lake(lake.path, config=write("a.toml", 'done = "service:shop/kart"'))
    assert typo.check(until="2026-06-08").remarks == [
        "could not judge missing milestones: no recent cluster reached service:shop/kart, "
        "which `done` names (job=aio)"
    ]
    lake.label("aio/11", {"result": "ABORTED"})
    result = lake.check(until="2026-06-08")
    assert result.ok and "not everything could be judged" in result.verdict


def test_pinned_chain_that_no_cluster_follows_is_no_all_clear():
    lake = fleet({f"{n}": cluster(n, 0) for n in range(12)})
    typo = Lake(lake.path, config=write("a.toml", 'chain = ["serving", "kube-dns"]'))
    result = typo.check(until="2026-06-08")
    assert not result.is_all_clear and "through serving -> kube-dns" in result.remarks[0]


def test_loss_that_began_within_a_long_recent_span_is_found():
    logs = {f"{n}-{run}": cluster(n, run, upto=3 - (n == 15)) for n in range(16) for run in (0, 1)}
    findings = fleet(logs).check(until="2026-06-12", recent="3d").findings
    assert findings["finding", "since"].rows() == [("missing", date(2026, 6, 12))]

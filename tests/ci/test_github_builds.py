"""Collecting from GitHub Actions."""

import json
import time
from types import SimpleNamespace

import pytest

from bootlake.ci import github_builds
from logs import boot
from servers import days_ago, stamp
from stores import plain, table

RUNS = "/api/v3/repos/acme/app/actions/workflows/e2e.yml/runs"
HELPER = ("Set up job", "Run make", "Complete job")


def workflow(github):
    return f"{github.url}/acme/app/actions/workflows/e2e.yml"


def stored(lake, columns="job, build, outcome, run_count"):
    return table(lake, "builds").sort("build", "job").sql(f"SELECT {columns} FROM self").rows()


def pids(lake):
    """Each job's log has the job's id for its pid."""
    rows = plain(lake, "SELECT DISTINCT job, pid FROM events JOIN runs USING (run_id)")
    return dict(rows.rows())


def test_nights_of_a_workflow(github, logs, lake):
    for age in (50, 45, 40):
        github.add_job(github.add_run(age))
    github.add_job(github.add_run(20))
    github.artifacts[-1]["expired"] = True
    github.add_job(github.add_run(5, "failure"), conclusion="failure", artifact=None)
    github.add_run(4, "startup_failure")
    github.add_job(github.add_run(3.5, "cancelled"), conclusion="cancelled", artifact=None)
    pushed = github.add_run(3, event="push")
    job = github.add_job(pushed)
    running = github.add_run(0.1, None)
    unfinished = github.add_job(running, conclusion=None)

    summary = lake.ingest(workflow(github))
    assert (summary.added, summary.running_count, summary.problems) == (1, 1, [])
    assert stored(lake) == [
        ("e2e", "9003", "passed", 0),
        ("e2e", "9004", "failed", 0),
        ("e2e", "9005", "failed", 0),
        ("e2e", "9006", "aborted", 0),
        ("e2e", "9007", "passed", 1),
        ("e2e", "9008", "running", 0),
    ]
    facts = stored(lake, "branch, build_type, revision, url")
    assert facts[4] == ("main", "postsubmit", pushed["head_sha"], job["html_url"])
    assert facts[0][:2] == ("main", "periodic")
    steps = plain(
        lake,
        "SELECT name, duration_s FROM steps JOIN builds USING (build_id) "
        "WHERE build = '9007' ORDER BY steps.started_at",
    )
    assert steps.rows() == [(name, 60) for name in github.STEPS]
    assert 'the step "Create the kind cluster" failed' in lake.query("failed_builds")["detail"][1]
    assert set(logs.logins) == {None} and "s3cret" not in str(plain(lake, "FROM sources").rows())

    running |= {"status": "completed", "conclusion": "success"}
    unfinished |= {"status": "completed", "conclusion": "success"}
    assert lake.ingest(workflow(github)).added == 1
    github.asked.clear()
    summary = lake.ingest(workflow(github))
    assert (summary.unchanged, summary.build_count, github.asked) == (2, 6, [RUNS])
    lake.verify()


@pytest.mark.parametrize(
    ("root", "address", "builds"),
    [
        ("/api/v3", RUNS, ["9000", "9001"]),
        ("", RUNS.removeprefix("/api/v3") + "?event=push", ["9001"]),
        ("/api/v3", "/acme/app/actions/workflows/e2e.yml?query=event%3Aschedule", ["9000"]),
        ("/api/v3", "/acme/app/actions/runs/9000", ["9000"]),
        ("/api/v3", "/acme/app/actions/runs/9001/job/501?pr=3#step:2:1", ["9001"]),
        ("/api/v3", "/api/v3/repos/acme/app/actions/runs/9001", ["9001"]),
    ],
)
def test_addresses(github, lake, root, address, builds):
    github.root = root
    github.add_job(github.add_run(2)), github.add_job(github.add_run(1, event="push"))
    assert lake.ingest(github.url + address).problems == []
    assert stored(lake) == [("e2e", build, "passed", 1) for build in builds]


@pytest.mark.parametrize("host", ["github.com", "api.github.com/repos"])
def test_github_com_has_its_api_on_another_host(github, lake, monkeypatch, host):
    github.root = ""
    github.add_job(github.add_run(1))
    hosts, reply_to = set(), github.reply_to
    github.artifacts[0].pop("archive_download_url")
    github.reply_to = lambda *request: hosts.add(request[2]["Host"]) or reply_to(*request)
    monkeypatch.setenv("http_proxy", github.url)  # so no request leaves this machine
    assert lake.ingest(f"http://{host}/acme/app/actions/workflows/e2e.yml").added == 1
    assert hosts == {"api.github.com"}
    assert plain(lake, "SELECT path FROM runs").item().startswith("http://github.com/acme/app/")


def test_each_job_of_a_matrix_has_its_own_artifact(github, logs, lake):
    run = github.add_run(1, "failure")
    github.add_job(run, "lint", artifact=None, steps=HELPER)
    github.add_job(run, "build", artifact="node-image", steps=HELPER)
    jobs = {
        "kind (v1.30, calico)": f"logs-1.30-calico-{run['id']}",
        "kind (v1.30, calico, ipv6)": "logs-1.30-calico-ipv6",
        "kind (v1.31, calico)": "logs-v1.31-calico",
    }
    ids = {f"e2e / {name}": github.add_job(run, name, artifact=x)["id"] for name, x in jobs.items()}
    github.add_job(run, "kind (v1.31, cilium)", "failure", artifact=None)
    lake.ingest(workflow(github))
    assert pids(lake) == ids and "/70.zip" not in logs.asked
    assert stored(lake, "outcome, run_count") == [*[("passed", 1)] * 3, ("failed", 0)]
    assert plain(lake, "SELECT count(*) FROM steps GROUP BY build_id")[:, 0].to_list() == [5] * 4
    assert lake.query("jobs").height == lake.ingest(workflow(github)).build_count == 4


def test_artifact_that_names_no_job_goes_by_its_time_or_is_a_build_of_its_own(github, lake):
    run = github.add_run(1)
    longer = (*github.STEPS[:2], "Wait", "Wait more", *github.STEPS[2:])
    slow = github.add_job(run, "e2e (a)", artifact="logs-0", steps=longer)
    one, other = (
        github.add_job(run, f"e2e ({x})", artifact=f"logs-{n}") for n, x in enumerate("bc", 1)
    )
    lake.ingest(workflow(github))
    assert pids(lake) == {
        "e2e (a)": slow["id"],
        "e2e / logs-1": one["id"],
        "e2e / logs-2": other["id"],
    }
    assert stored(lake, "outcome, run_count") == [("passed", 1)] * 3


def test_failure_that_kept_the_clusters_from_being_made_is_theirs(github, lake):
    def add(age, conclusion, **of_helpers):
        run = github.add_run(age, conclusion)
        for name, own in ({"lint": "success", "build": "success"} | of_helpers).items():
            github.add_job(run, name, own, artifact=None, steps=(*HELPER, f"Run {name} kind"))
        github.add_job(run, "notify", "skipped", artifact=None)
        return run

    for run in (add(5, "success"), add(4, "failure", lint="failure")):
        for name in "ab":
            github.add_job(run, f"e2e ({name})", artifact=f"logs-{name}")
    github.add_job(add(3, "failure", build="failure"), "e2e", "skipped", artifact=None)
    github.add_job(add(2, "success"), "e2e", "skipped", artifact=None)  # only documents changed
    github.add_run(1, "startup_failure")
    lake.ingest(workflow(github))
    outcomes = {
        "9000": ("passed", 1),
        "9001": ("passed", 1),
        "9002": ("failed", 0),
        "9004": ("failed", 0),
    }
    assert stored(lake) == [
        (f"e2e ({x})", build, *own) for build, own in outcomes.items() for x in "ab"
    ]


def test_job_whose_artifact_has_no_logs_of_a_cluster_is_no_build(github, logs, lake):
    run = github.add_run(1)
    steps = ("Set up job", "Run make", "Upload", "Complete job")
    unit = github.add_job(run, "unit", artifact=None, steps=steps)
    github.add_artifact(run, "unit-logs", {"go-test.log": "ok"}, unit["completed_at"])
    names = ["helm-chart", "ipv4", "ipv4, ha"]
    for name in names:
        github.add_job(run, f"e2e ({name})", artifact=f"e2e-{name}-attempt-1", steps=(*steps, "x"))
    lake.ingest(workflow(github))
    assert stored(lake, "job, run_count") == [(f"e2e ({name})", 1) for name in names]
    assert len(logs.asked) == 4


def test_failed_jobs_that_their_artifacts_stand_for_count_once(github, lake):
    run = github.add_run(1, "failure")
    for number, name in enumerate("ab"):
        github.add_job(run, f"e2e ({name})", "failure", artifact=f"logs-{number}")
    lake.ingest(workflow(github))
    assert stored(lake, "outcome, run_count") == [("failed", 1)] * 2


def test_second_attempt_is_a_build_of_its_own(github, lake):
    run = github.add_run(1, "failure")
    passed = github.add_job(run, "e2e (a)", artifact="logs-a")
    github.add_job(run, "e2e (b)", "failure", artifact="logs-b")
    lake.ingest(workflow(github))
    run |= {"run_attempt": 2, "conclusion": "success", "run_started_at": stamp(days_ago(0.5))}
    github.add_job(run, "e2e (b)", artifact="logs-b")
    github.jobs.append(
        passed | {"id": 999, "run_attempt": 2}
    )  # GitHub copies what is not run again
    assert lake.ingest(workflow(github)).added == 1
    assert stored(lake) == [
        ("e2e (a)", "9000", "passed", 1),
        ("e2e (b)", "9000", "failed", 1),
        ("e2e (b)", "9000-2", "passed", 1),
    ]
    for_a_gate = github_builds.Search(run["html_url"], days_ago(30), 1 << 20, only_newest=True)
    (listed,) = github_builds.listing(for_a_gate).builds
    assert [each.folder[-3:] for each in listed.contents()] == ["500", "502"]


def test_pull_requests_have_their_number_and_the_branch_that_they_are_for(github, lake):
    base = {"base": {"ref": "main"}}
    fork = {"event": "pull_request", "head_repository": {"full_name": "ann/app"}}
    github.pulls = [
        {
            "id": 1,
            "number": number,
            "created_at": stamp(days_ago(age)),
            "head": {"label": "ann:fix"},
        }
        | base
        for number, age in ((9, 1), (8, 5))
    ]
    github.add_job(github.add_run(4, event="pull_request", pull_requests=[{"number": 7} | base]))
    github.add_job(github.add_run(3, head_branch="fix", **fork))
    github.add_job(github.add_run(2, head_branch="gone", **fork))
    github.add_job(
        github.add_run(1, event="merge_group", head_branch="gh-readonly-queue/main/pr-6-0a1b")
    )
    lake.ingest(workflow(github))
    assert stored(lake, "build_type, branch, change") == [
        ("presubmit", "main", "7"),
        ("presubmit", "main", "8"),
        ("presubmit", None, "ann:gone"),
        ("presubmit", "main", "6"),
    ]


def test_sidecar_in_an_artifact_adds_its_labels(github, lake):
    run = github.add_run(1)
    job = github.add_job(run, artifact=None)
    own = {"job": "mine", "build": "1", "labels": {"cni": "calico"}}
    files = {
        "bootlake-build.json": json.dumps(own),
        "kube-apiserver.log": boot(2, start=days_ago(1)),
    }
    github.add_artifact(run, "logs", files, job["completed_at"])
    assert lake.ingest(workflow(github)).problems == []
    assert stored(lake, "job, build, labels['cni'], run_count") == [("e2e", "9000", "calico", 1)]


def test_listing_goes_past_the_thousand_runs_that_a_filter_gives(github):
    for number in range(1150):
        github.add_run(20 - number / 100)
    search = github_builds.Search(f"{workflow(github)}?branch=main", days_ago(30), 1 << 20, False)
    assert len(github_builds.listing(search).builds) == 1150 and len(github.asked) == 12
    github.asked.clear()
    assert len(github_builds.listing(search._replace(first_number=10_100)).builds) == 100
    assert len(github.asked) == 1


def test_jobs_and_artifacts_on_several_pages(github, lake, monkeypatch):
    monkeypatch.setattr(github_builds, "_PAGE_SIZE", 2)
    for run in (github.add_run(age) for age in (3, 2, 1)):
        for name in "abc":
            github.add_job(run, f"e2e ({name})", artifact=f"logs-{name}")
    assert lake.ingest(workflow(github)).added == 9


def test_rate_limit_is_waited_out_or_ends_the_asking(github, lake, monkeypatch):
    def used_up(seconds):
        reset = int(time.time()) + seconds
        return 403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}, b"{}"

    for age in range(12, 0, -1):
        github.add_job(github.add_run(age))
    waits, reply_to = [], github.reply_to
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=waits.append))
    github.faults[RUNS] = [used_up(30), (403, {"Retry-After": 9}, b"{}")]
    github.reply_to = lambda *request: reply_to(*request) if request[0] == RUNS else used_up(1800)
    summary = lake.ingest(workflow(github))
    assert waits == [pytest.approx(30, abs=3), 9]
    assert summary.failed == 12 and len(github.asked) == 4
    assert all("rate limit lasts 30 min" in failure.reason for failure in summary.failures)
    github.reply_to = reply_to
    assert lake.ingest(workflow(github)).added == 12 and lake.query("ingest_problems").is_empty()


def test_cut_artifact_costs_only_its_job_and_is_fetched_again(github, logs, lake):
    run = github.add_run(1)
    (
        github.add_job(run, "e2e (a)", artifact="logs-a"),
        github.add_job(run, "e2e (b)", artifact="logs-b"),
    )
    github.runs.insert(0, {"id": 9001, "created_at": "0001-01-01T00:00:00+01:00", "event": 5})
    logs.faults["/70.zip"] = [(200, {"Content-Length": None}, logs.files["/70.zip"][:200])]
    github.faults[RUNS] = [(200, {}, json.dumps({"workflow_runs": [None, *github.runs]}).encode())]
    summary = lake.ingest(workflow(github))
    assert summary.added == 1 and "cut off" in summary.failures[0].reason
    del github.runs[0]
    assert lake.ingest(workflow(github)).added == 1 and lake.query("ingest_problems").is_empty()


def test_with_no_token_the_error_says_where_to_put_one(github, lake, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    assert "put a token in GITHUB_TOKEN" in lake.ingest(workflow(github)).failures[0].reason
    assert "cannot search for 'flaky'" in lake.ingest(workflow(github) + "?query=flaky").problems[0]


def test_check_finds_the_job_that_broke(github, lake):
    for age in range(14, -1, -1):
        run = github.add_run(age + 0.3)
        for name in "ab":
            is_broken = name == "b" and age < 3
            own = ("failure", None) if is_broken else ("success", f"logs-{name}")
            github.add_job(run, f"e2e ({name})", *own)
    assert lake.ingest(workflow(github)).failures == []
    assert set(lake.check().findings["job"]) == {"e2e (b)"}

"""`steps`. A recording's answers are what its playbook was written to do."""

import gzip
import json
import re

import polars as pl
import pytest
from pytest import approx

from logs import boot, write
from nodes import SECRET, at, recorded, tables_with, zuul
from stores import bootlake, fleet, ingested, plain, shared_fleet, table

PLAYBOOK = "[untrusted : example.org/jobs/run.yaml@main]"
OUTER = [
    (0, f"RUN START: {PLAYBOOK}"),
    (1, "PLAY [all]"),
    (1, "TASK [tools : Install tools]"),
    (4, "instance | changed"),
    (4, "TASK [Look for a cache]"),
    (5, "instance | ERROR"),
    (5, "instance | ERROR: Ignoring Errors"),
    (5, "TASK [Run Molecule scenario]"),
]
NESTED = [
    (6, "instance | INFO     aio ➜ converge: Executing"),
    (7, "instance | TASK [acme.k8s.cilium : Deploy Helm chart] ******"),
    (7, "instance | Thursday 28 May 2026  10:00:07 +0000 (0:00:04.526)       0:03:58.581 *****"),
    (20, f'instance | fatal: [a]: FAILED! => {{"cmd": "login {SECRET}", "msg": "timed out"}}'),
    (21, "instance | PLAY RECAP ******"),
    (21, "instance | a : ok=1 changed=0 unreachable=0 failed=1 skipped=0 rescued=0 ignored=0"),
    (22, "instance | ERROR    aio ➜ converge: Executed: Failed"),
]
END = [
    (23, "instance | ERROR"),
    (24, "PLAY RECAP"),
    (24, "instance | ok: 2 changed: 1 unreachable: 0 failed: 1 skipped: 0 rescued: 0 ignored: 1"),
    (25, f"RUN END RESULT_NORMAL: {PLAYBOOK}"),
]
CONSOLE = zuul(*OUTER, *NESTED, *END)
SHOWN = "step", "parent_step", "kind", "stage", "role", "name", "duration_s", "outcome", "error"
OF_CONSOLE = [
    (1, None, "playbook", "run", None, "example.org/jobs/run.yaml", 25, "failed", None),
    (2, 1, "task", "run", "tools", "Install tools", 3, "passed", None),
    (3, 1, "task", "run", None, "Look for a cache", 1, "ignored", None),
    (4, 1, "task", "run", None, "Run Molecule scenario", 19, "failed", None),
    (5, 4, "stage", "converge", None, "converge", 16, "failed", None),
    (6, 5, "task", "converge", "acme.k8s.cilium", "Deploy Helm chart", 14, "failed", "timed out"),
]


def report():
    def times(start, end):
        return {"duration": {"start": f"{at(start):%FT%T.%fZ}", "end": f"{at(end):%FT%T.%fZ}"}}

    def task(name, start, end, **result):
        result["invocation"] = {"module_args": {"colour": SECRET}}
        return {"task": {"name": name, **times(start, end)}, "hosts": {"instance": result}}

    own = [
        task("Install tools", 1, 4) | {"role": {"name": "tools"}},
        task("Look for a cache", 4, 5, failed=True),
        task("Run Molecule scenario", 5, 24, failed=True, stdout=SECRET),
    ]
    playbook = {
        "phase": "run",
        "playbook": "example.org/jobs/run.yaml",
        "plays": [{"play": times(0, 25), "tasks": own}],
        "stats": {"instance": {"failures": 1, "ignored": 1}},
    }
    return json.dumps([playbook], indent=1)


def steps(lake):
    return table(lake, "steps").sort("step")


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    names = "plain", "yaml", "old", "free", "molecule", "molecule-25"
    logs = {f"{name}/console.txt": recorded(f"ansible/{name}.txt") for name in names}
    folder = tmp_path_factory.mktemp("ansible")
    lake = shared_fleet(folder, logs)
    return plain(lake, "SELECT steps.*, path FROM steps JOIN sources USING (source_id)"), lake


def tasks_of(recordings, name):
    own = recordings[0].filter(pl.col("path").str.contains(f"/{name}/"), kind="task")
    return own.filter(pl.col("name") != "Gathering Facts").sort("step").to_dicts()


@pytest.mark.parametrize("name", ["plain", "yaml", "old", "molecule"])
def test_real_ansible(recordings, name):
    truth = json.loads(recorded(f"ansible/{name}.json"))["tasks"]
    found = tasks_of(recordings, name)
    assert [(x["stage"], x["role"], x["name"], x["retry_count"], x["outcome"]) for x in found] == [
        (
            *(x.get("stage"), x["role"], x["name"], x["retries"]),
            x["outcome"].replace("rescued", "ignored"),
        )
        for x in truth
    ]
    for own, true in zip(found, truth, strict=True):  # Ansible adds its own time to each sleep
        assert true["min_seconds"] <= own["duration_s"] < true["min_seconds"] + 2.5
    assert all(x["error"] for x in found if x["outcome"] == "failed")
    assert tables_with(recordings[1], SECRET) == set()


def test_hosts_that_run_freely_never_add_up_to_more_than_the_run(recordings):
    found = tasks_of(recordings, "free")
    assert {x["name"] for x in found} == {"Fetch bundle", "Unpack bundle", "Start acme"}
    assert 6 <= sum(x["duration_s"] for x in found) < 8  # the slower host sleeps for 6 s


def test_longest_task_takes_what_ansible_itself_says(recordings):
    text = re.sub(r"\x1b\[[\d;]*m", "", recorded("ansible/molecule-25.txt"))
    title, seconds = max(re.findall(r"\| (.+) -+ ([\d.]+)s\n", text), key=lambda x: float(x[1]))
    longest = max(tasks_of(recordings, "molecule-25"), key=lambda x: x["duration_s"])
    assert title.endswith(longest["name"]) and longest["duration_s"] == approx(
        float(seconds), abs=0.1
    )
    stages = recordings[0].filter(pl.col("path").str.contains("molecule-25"), kind="stage")
    assert stages.sort("step")["name", "outcome"].rows() == [
        ("converge", "passed"),
        ("idempotence", "passed"),
        ("verify", "failed"),
    ]


def test_lone_console_of_zuul():
    done = bootlake("ingest", write("job-output.txt", CONSOLE), "--store", "store")
    assert done.returncode == 0
    lake = ingested(CONSOLE, "job-output.txt")
    assert steps(lake)[SHOWN].rows() == OF_CONSOLE
    assert steps(lake)["line_number"].to_list() == [1, 3, 5, 8, 9, 10]
    assert steps(lake)["started_at"].to_list() == [at(s) for s in (0, 1, 4, 5, 6, 7)]
    assert table(lake, "clusters").is_empty() and tables_with(lake, SECRET) == set()


def test_json_of_zuul_has_its_own_tasks_and_counts_only_without_the_text():
    alone = ingested(report(), "job-output.json")
    assert steps(alone)[SHOWN].rows() == OF_CONSOLE[:4]
    assert tables_with(alone, SECRET) == set()
    for names in (("txt", "json"), ("json", "txt")):
        lake = fleet({f"job-output.{names[0]}": CONSOLE if names[0] == "txt" else report()})
        folder = lake.path.parent / "logs"
        write(folder / f"job-output.{names[1]}", CONSOLE if names[1] == "txt" else report())
        lake.ingest(folder)
        assert steps(lake)[SHOWN].rows() == OF_CONSOLE


@pytest.mark.parametrize("hours", [-8, 5.5])
def test_host_in_another_zone_than_zuul(hours):
    nested = [(seconds + 3600 * hours, text) for seconds, text in NESTED]
    found = steps(ingested(zuul(*OUTER, *nested, *END), "job-output.txt"))
    assert found[SHOWN].rows() == OF_CONSOLE and found["started_at"][-1] == at(7)


def test_console_as_people_save_it():
    saved = {
        "a/job-output.txt": CONSOLE.replace("\n", "\r\n").encode("utf-16"),
        "b/job-output.txt.gz": gzip.compress(CONSOLE.replace("TASK", "\x1b[1mTASK").encode()),
    }
    for name, data in saved.items():
        assert steps(ingested(data, name))[SHOWN].rows() == OF_CONSOLE


def test_console_that_grows_has_each_step_once(lake):
    path = write("job-output.txt", zuul(*OUTER, *NESTED[:3]))
    lake.ingest(path)
    assert steps(lake)["outcome"].to_list() == ["unknown", "passed", "ignored", *["unknown"] * 3]
    lake.ingest(write(path, CONSOLE))
    assert steps(lake)[SHOWN].rows() == OF_CONSOLE


def test_step_of_github_lasts_until_the_next():
    lines = [
        (0, "##[group]Operating System"),
        (0, "##[endgroup]"),
        (1, "##[group]Run actions/checkout@v4"),
        (1, "##[endgroup]"),
        (3, f"##[group]Run DB={SECRET} kind create cluster"),
        (3, "##[endgroup]"),
        (40, f"kubeadm join --token {SECRET[:6]}.0123456789abcdef"),
        (44, "##[error]Process completed with exit code 1."),
        (45, "Post job cleanup."),
        (50, "Cleaning up orphan processes"),
    ]
    text = "\ufeff" + "".join(f"{at(s):%FT%T.%f}0Z {said}\n" for s, said in lines)
    lake = ingested(text, "0_build.txt")
    assert steps(lake)["name", "duration_s", "outcome", "error"].rows() == [
        ("Run actions/checkout@v4", 2, "passed", None),
        ("Run DB=*** kind create cluster", 42, "failed", "Process completed with exit code 1."),
    ]
    assert tables_with(lake, SECRET[:6]) == set()


def test_sections_of_gitlab_nest():
    def edge(word, seconds, name):
        return f"\x1b[0Ksection_{word}:{1779962400 + seconds}:{name}\r\x1b[0K\n"

    text = "Running with gitlab-runner 17.0.0\n" + "".join(
        [
            *(edge("start", 0, "get_sources"), edge("end", 2, "get_sources")),
            *(edge("start", 2, "step_script"), edge("start", 3, "cluster[collapsed=true]")),
            *(edge("end", 43, "cluster"), edge("end", 50, "step_script")),
            "ERROR: Job failed: exit code 2\n",
        ]
    )
    found = steps(ingested(text, "job.log"))
    assert found["name", "parent_step", "duration_s", "outcome"].rows() == [
        ("get_sources", None, 2, "passed"),
        ("step_script", None, 48, "failed"),
        ("cluster", 2, 40, "passed"),
    ]
    assert found["started_at"][0] == at(0)


def test_steps_of_kubetest2_have_no_start():
    text = (
        '<?xml version="1.0"?>\n<testsuite>\n<testcase name="Up" time="61.5"/>\n'
        '<testcase name="Test" time="9"><failure>exit status 1\nmore</failure></testcase>\n'
        "</testsuite>"
    )
    found = steps(ingested(text, "junit_runner.xml"))
    assert found["name", "started_at", "duration_s", "outcome", "error", "line_number"].rows() == [
        ("Up", None, 61.5, "passed", None, 3),
        ("Test", None, 9, "failed", "exit status 1", 4),
    ]


def test_error_loses_the_values_of_flags_and_variables():
    said = (
        f"env A_B={SECRET} curl -u admin:{SECRET} --set-string key={SECRET} -p{SECRET} failed with "
        f'{{"name":"X","value":"{SECRET}"}} and K10ab::server:{SECRET}: 503 Service Unavailable'
    )
    failure = f"fatal: [a]: FAILED! => {json.dumps({'msg': said})}"
    lake = ingested(zuul((0, "TASK [Join] ***"), (1, failure)), "console.txt")
    assert steps(lake)["error"].item().endswith("503 Service Unavailable")
    assert tables_with(lake, SECRET) == set()


def test_failure_that_its_host_got_over_is_ignored_though_no_recap_says_so():
    lines = [(0, "TASK [Try] ***"), (1, 'fatal: [a]: FAILED! => {"msg": "no"}')]
    for second in range(2, 20):
        lines += [(second, f"TASK [Go on {second}] ***"), (second, "ok: [a]")]
    lines += [(20, "TASK [Install] ***"), (21, 'fatal: [a]: FAILED! => {"msg": "503"}')]
    found = steps(ingested(zuul(*lines), "console.txt")).filter(pl.col("error").is_not_null())
    assert found["name", "outcome"].rows() == [("Try", "ignored"), ("Install", "failed")]


def test_cut_report_costs_only_itself(lake):
    write("logs/job-output.json", report()[:-200])
    write("logs/kube-apiserver.log", boot(2))
    summary = lake.ingest("logs", year=2026)
    assert (summary.added, summary.failures) == (1, [])
    assert len([each for each in summary.warnings if "cut off" in str(each)]) == 1


def test_console_that_quotes_a_server_keeps_no_token(lake):
    """As when a job prints the server's log after a failure."""
    token = f"{SECRET[:6]}.0123456789abcdef"
    quoted = [(19, f"instance | {line}") for line in boot(2).splitlines()]
    said = [
        (20, f"instance | kubeadm join 192.0.2.1:6443 --token {token}"),
        (20, f"instance | {SECRET}"),
    ]
    lake.ingest(
        write("logs/job-output.txt", zuul(*OUTER, *NESTED[:3], *quoted, *said, *END)).parent
    )
    assert steps(lake).height == len(OF_CONSOLE)
    assert tables_with(lake, SECRET[:6]) == set()

"""Findings from steps, pods and pulls. Each job's answer is the fault that it was made with."""

import random
import re
from datetime import timedelta

import polars as pl
import pytest
from pytest import approx

import nodes
from benchmarks import bootstraps
from benchmarks.bootstraps import CNI_IMAGE, KIND, LAST_NIGHT, USUAL_S, ZUUL, write_nights
from benchmarks.whole import FAULTS, HELM, OF_NODES
from bootlake import Lake
from logs import allocated, boot, write
from stores import bootlake, table

pytestmark = pytest.mark.slow

UNTIL = LAST_NIGHT.date()
FAULTY = {f"zuul.{name}": (name, ZUUL) for name in FAULTS}
FAULTY |= {f"kind.{name}": (name, KIND) for name in OF_NODES}
FAULTY |= {
    "only-objects.readiness": ("readiness", ["objects"]),
    "only-steps.download": ("download", ["console"]),
}
# What is kept, by the nights that are left.
HEALTHY = {
    "zuul": ZUUL,
    "kind": KIND,
    "steps-and-nodes": ["console", *KIND],
    "begins": {0: [*ZUUL, *KIND], 3: []},
    "ceases": {0: [], 3: ZUUL},
    "trades": {0: KIND, 3: ZUUL},
    "loses-events": {0: ["console", "objects"], 3: ZUUL},
}


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    for job, (name, kept) in FAULTY.items():
        write_nights(folder / "logs", job, FAULTS[name][0], kept)
    for job, kept in HEALTHY.items():
        write_nights(folder / "logs", job, {}, kept)
    write_nights(folder / "logs", "noisy", {}, ZUUL, short_count=300)
    options = "--store", folder / "store", "--until", UNTIL, "--out", folder / "out"
    assert bootlake("nightly", folder / "logs", *options).returncode == 4
    return folder


def answer(nights, name):
    return pl.read_parquet(nights / "out" / "tables" / f"{name}.parquet")


def finding(nights, job):
    (found,) = answer(nights, "findings").filter(job=job).to_dicts()
    return found


def test_one_fault_gives_one_finding_and_none_gives_none(nights):
    found = answer(nights, "findings")["job", "finding", "cause", "culprit"].rows_by_key("job")
    assert found == {job: [FAULTS[name][1]] for job, (name, _) in FAULTY.items()}


def test_finding_has_the_step_whatever_the_cause_and_the_time_that_was_lost(nights):
    pull, download = finding(nights, "zuul.cni-pull"), finding(nights, "zuul.download")
    assert (pull["step"], download["step"]) == (HELM, "cilium : Download the CLI")
    assert finding(nights, "kind.cni-pull")["step"] is None
    for own, name in ((pull, "cni_pull"), (download, "download")):
        assert own["recent"] - own["baseline"] == approx(2.5 * USUAL_S[name], rel=0.25)
        assert own["since"] == UNTIL - timedelta(days=2)


def test_evidence_quotes_the_error_and_names_its_line(nights):
    for job, words in {
        "zuul.429": "429 Too Many Requests",
        "kind.429": "429 Too Many Requests",
        "zuul.no-package": "No package matching 'containerd.io' is available",
    }.items():
        assert words in finding(nights, job)["evidence"]
    for job, words in {"zuul.packages": "Install packages", "kind.cni-pull": CNI_IMAGE}.items():
        path, _, line = finding(nights, job)["evidence_at"].rpartition(":")
        assert words in open(path).readlines()[int(line) - 1]  # noqa: SIM115
    failed = pl.read_csv(nights / "out" / "failed_builds.csv").filter(job="zuul.no-package")
    assert failed.height == 3 and failed["detail"].str.contains("Install packages").all()


def test_path_has_no_gap_and_no_overlap_and_ends_with_the_bootstrap(nights):
    end = pl.col("elapsed_s") + pl.col("duration_s")
    path = answer(nights, "critical_path").sort("cluster_id", "elapsed_s")
    gaps = path.select((pl.col("elapsed_s") - end.shift().over("cluster_id")).abs())
    assert gaps.max().item() < 1e-5 and path["duration_s"].min() > 0
    ends = path.filter(job="zuul").group_by("cluster_id").agg(end_s=end.max())
    ends = ends.join(answer(nights, "bootstraps"), "cluster_id")
    assert ends.height == 14 and ends["end_s"].to_list() == approx(ends["total_s"].to_list())


@pytest.mark.parametrize("job", ["zuul", "steps-and-nodes", "noisy"])
def test_nine_tenths_of_a_healthy_bootstrap_have_a_name(nights, job):
    seconds = pl.col("duration_s")
    unknown = seconds.filter(pl.col("activity") == "unknown").sum() / seconds.sum()
    shares = answer(nights, "critical_path").filter(job=job).group_by("cluster_id").agg(unknown)
    assert shares.height == 14 and shares["duration_s"].max() < 0.1


def test_pods_of_tests_are_no_milestones(nights):
    phases = answer(nights, "phases").filter(pl.col("job").is_in(["zuul", "kind"]))
    lasts = phases.filter("in_chain").sort("phase_number").group_by("job").last()
    assert dict(lasts["job", "to_milestone"].rows()) == {
        "zuul": "ready:shop/cart",
        "kind": "running:shop/cart",
    }
    assert not phases["to_milestone"].str.contains("checker|load-").any()


def test_report_names_the_step_and_says_where_time_goes(nights):
    page = (nights / "out" / "report.html").read_text()
    assert f"<dt>step</dt><dd>{HELM}</dd>" in page
    assert "Where a usual bootstrap's time goes" in page and f"pulling {CNI_IMAGE}" in page


def test_show_has_the_path_under_each_phase_and_diff_compares_two(lake):
    for number, faults in enumerate([{}, {"cni_pull": 3}]):
        truth = bootstraps.bootstrap(random.Random(1), faults)
        start = LAST_NIGHT + timedelta(hours=number + 1)
        files = bootstraps.files("e2e", truth, start, ZUUL)
        bootstraps.write(lake.path.parent / f"logs/e2e/10000{number}", files)
    cilium = truth.pods[0]
    pull_s = cilium.pulled_s - cilium.pull_from_s
    lake.ingest("logs")
    shown = " ".join(bootlake("show", "e2e/100001", "--store", lake.path).stdout.split())
    said = re.search(rf"([\d.]+) image_pull {CNI_IMAGE} \(in {HELM}\)", shown)
    assert float(said[1]) == approx(pull_s, abs=0.01)
    assert (
        shown.index("step containerd : Install packages") < shown.index("-> serving") < said.start()
    )
    changed = lake.diff("e2e/100000", "e2e/100001").filter(what="path")
    assert changed["subject"][0] == f"image_pull {CNI_IMAGE}"
    assert changed["change_s"][0] == approx(pull_s * 2 / 3, abs=0.01)


def of_a_node(at, pod, error=None):
    metadata = f"&PodSandboxMetadata{{Name:{pod},Uid:u,Namespace:shop,Attempt:0,}}"
    container = 'CreateContainer within sandbox "5" for &ContainerMetadata{Name:a,Attempt:0,}'
    lines = [
        nodes.logrus(at - 5, "starting containerd"),
        nodes.logrus(at + 10, f'RunPodSandbox for {metadata} returns sandbox id "5"'),
        nodes.logrus(at + 15, f'PullImage "{pod}:1"'),
    ]
    if error:
        return "".join([*lines, nodes.logrus(at + 16, f'PullImage "{pod}:1" failed', error=error)])
    lines.append(nodes.logrus(at + 16, f'{container} returns container id "c"'))
    return "".join([*lines, nodes.logrus(at + 17, 'StartContainer for "c" returns successfully')])


def waits_in_vain(at, is_bad):
    web = nodes.pod("web", at + 11, at + 11, at + 14, None if is_bad else at + 29)
    edges = (at + 10, "Wait for the shop"), (at + (310 if is_bad else 30), None)
    return {"console.txt": nodes.tasks(*edges), "pods.json": nodes.listed(web)}


def begins_earlier(at, is_bad):
    edges = (at + 6, "Fetch"), (at + (10 if is_bad else 30), "Wait for a timer"), (at + 40, None)
    return {"console.txt": nodes.tasks(*edges)}


def fails_to_pull(at, is_bad):
    return {"containerd.log": of_a_node(at, "web", "429" if is_bad else None)}


def loses_a_nodes_logs(at, is_bad):
    worker = {} if is_bad else {"b/containerd.log": of_a_node(at + 9, "db")}
    return {"a/containerd.log": of_a_node(at, "web")} | worker


@pytest.fixture(scope="module")
def small_jobs(tmp_path_factory):
    """Each gives the files of one night from its offset in seconds, and whether it is bad."""
    folder = tmp_path_factory.mktemp("small")
    for hour, job in enumerate([waits_in_vain, begins_earlier, fails_to_pull, loses_a_nodes_logs]):
        for night in range(14):
            offset = 86400 * night + 3600 * hour
            server = boot(2, (5, allocated("kube-system/kube-dns")), start=nodes.at(offset))
            for name, text in (job(offset, night > 10) | {"kube-apiserver.log": server}).items():
                write(folder / f"logs/{job.__name__}/{night}/{name}", text)
    lake = Lake(folder / "store")
    lake.ingest(folder / "logs", year=2026, label_from=r"/logs/(?P<job>\w+)/")
    found = lake.check(until=nodes.at(offset).date()).findings
    return lake, found["job", "finding", "subject", "cause", "culprit"].rows_by_key("job")


def test_step_that_waits_in_vain_goes_with_the_lost_milestone(small_jobs):
    assert small_jobs[1]["waits_in_vain"] == [("missing", "ready:shop/web", "readiness", "web")]


def test_step_that_waits_longer_because_it_begins_earlier_is_no_finding(small_jobs):
    lake, found = small_jobs
    assert "begins_earlier" not in found
    assert table(lake, "steps").filter(name="Wait for a timer")["duration_s"].max() == 30


def test_runtimes_log_alone_blames_the_pull(small_jobs):
    expected = [("missing", "running:shop/web", "image_pull", "web:1")]
    assert small_jobs[1]["fails_to_pull"] == expected


def test_pod_of_a_node_whose_logs_are_no_longer_kept_is_not_missing(small_jobs):
    lake, found = small_jobs
    assert "loses_a_nodes_logs" not in found
    assert table(lake, "milestones").filter(milestone="running:shop/db").height == 11


def test_show_and_the_trace_of_a_stuck_build_have_the_cause_of_its_finding(nights):
    own, options = finding(nights, "zuul.429"), ("--store", nights / "store", "--until", UNTIL)
    shown = " ".join(bootlake("show", own["build_id"], *options).stdout.split())
    assert f"failed in {HELM}" in shown and f"cause: image_pull {CNI_IMAGE}" in shown
    events = Lake(nights / "store").trace(own["build_id"], until=UNTIL)["traceEvents"]
    lasting = {each["name"] for each in events if each.get("dur", 0) > 200e6}
    assert {
        f"image_pull: {CNI_IMAGE}",
        "service:kube-system/kube-dns -> group:cilium.io",
    } <= lasting

"""Trees, bundles, saved files, limits and damage."""

import gzip
import json
import os
import random
from datetime import datetime

import pytest

from bootlake import Lake
from logs import SERVING, flattened, log, recording, request, sample, write
from stores import bootlake, content, ingested, table
from wrapping import WRAPPERS, cri, each_line, tar, zipped

SCHEDULER = log((0, "Version: v1.28.13"), (1, "Serving securely on 127.0.0.1:10259"), version=None)
AUDIT = '{"kind":"Event","apiVersion":"audit.k8s.io/v1","requestURI":"/api"}\n'
PROW_JOB = {
    "spec": {"job": "e2e", "extra_refs": [{"base_ref": "main"}]},
    "status": {"build_id": "77"},
}


def sizes(lake):
    return sorted(table(lake, "runs")["event_count"])


def lines(text):
    return text.splitlines(keepends=True)


def kind_tree():
    wrapped = lines(cri(sample(2)).decode())
    pod = "job/artifacts/n1/pods/kube-system_kube-apiserver-n1_0a/kube-apiserver"
    return {
        "job/prowjob.json": json.dumps(PROW_JOB),
        "job/finished.json": '{"result": "FAILURE", "timestamp": 1786436000}',
        "job/artifacts/finished.json": '{"result": "SUCCESS"}',
        f"{pod}/0.log": "".join(wrapped[150:]),
        f"{pod}/0.log.20260811-081400": "".join(wrapped[112:150]),
        f"{pod}/0.log.20260811-081339.gz": gzip.compress("".join(wrapped[:112]).encode()),
        f"{pod}/0.log.20260811-081339": "".join(wrapped[:112]),
        f"{pod}/0.log.20260811-081400.tmp": "".join(wrapped[112:130]),
        "job/artifacts/n1/containers/kube-apiserver-n1_kube-system_kube-apiserver-ab.log": "".join(
            wrapped[150:]
        ),
        "job/artifacts/n1/containers/kube-scheduler-n1_kube-system_kube-scheduler-cd.log": cri(
            SCHEDULER
        ),
        "job/artifacts/n1/kube-apiserver-audit.log": AUDIT,
        "job/artifacts/n1/metrics-server.log": SCHEDULER,
        "job/artifacts/n1/kubelet.log.gz": b"\x1f\x8b broken",
        "job/artifacts/n1/kube-apiserver.yaml": "kind: Pod\n",
    }


@pytest.mark.parametrize(
    "pack", [None, zipped, lambda members: tar(members, "w:gz")], ids=["folder", "zip", "tgz"]
)
def test_prow_tree_with_rotation_copies_and_neighbours(lake, pack):
    tree = {
        name: data.encode() if isinstance(data, str) else data for name, data in kind_tree().items()
    }
    for name, data in ({"all": pack(tree)} if pack else tree).items():
        write(f"logs/{name}", data)
    summary = lake.ingest("logs")
    assert (summary.added, summary.failures) == (1, [])
    found, expected = content(lake), content(ingested(sample(2)))
    expected["runs"][0]["labels"] = {
        "branch": "main",
        "build": "77",
        "job": "e2e",
        "result": "FAILURE",
    }
    assert found == expected
    lake.verify()


@pytest.mark.parametrize("order", [("containers", "pods"), ("pods", "containers")])
def test_link_to_a_rotated_file_counts_once_in_either_order(lake, order):
    for name, data in kind_tree().items():
        write(name, data)
    for folder in order:
        lake.ingest(f"job/artifacts/n1/{folder}")
    assert sizes(lake) == [177]
    assert table(lake, "runs")["labels"][0]["job"] == "e2e"  # from above the folder given
    lake.verify()


def test_zuul_tree_with_a_copy_from_each_host(lake):
    zuul = "all:\n  vars:\n    zuul: {job: !unsafe aio, build: 0123, branch: '1.10'}\n"
    write("b/zuul-info/inventory.yaml", zuul)
    write("b/zuul-manifest.json", '{"tree": [{"children": [{"last_modified": 1685268000}]}]}')
    pod = "pod-logs/kube-system/kube-apiserver-n1/kube-apiserver.txt"
    for host in (1, 2, 3):
        write(f"b/c-{host}/{pod}", log(*[(1, "x")] * (host % 3)))
    write("b/c-1/pod-logs/failed-pods/kube-system/kube-apiserver-n1/kube-apiserver.txt", "")
    write("b/c-1/pods/kube-apiserver-n1.txt", "Name: kube-apiserver-n1\n")
    assert lake.ingest("b", label_from=r"/(?P<node>c-\d)/").failures == []
    (run,) = table(lake, "runs").to_dicts()
    assert (run["run_name"], run["event_count"], run["started_at"].year) == (f"c-2/{pod}", 5, 2023)
    assert run["labels"] == {"job": "aio", "build": "0123", "branch": "1.10", "node": "c-2"}
    assert lake.query("ingest_problems")["status"].to_list() == ["skipped"] * 2


def test_must_gather_joins_rotated_files_and_skips_the_pods_other_containers(lake):
    pod, text = "mg/namespaces/openshift-kube-apiserver/pods/kube-apiserver-n1", lines(sample(3))
    logs = f"{pod}/kube-apiserver/kube-apiserver/logs"
    write(f"{logs}/rotated/1.log.20260317-215340", cri("".join(text[:90])))
    write(f"{logs}/current.log", WRAPPERS["timestamps"]("".join(text[90:])))
    write(f"{logs}/previous.log", WRAPPERS["timestamps"](log((1, "x"), version=None)))
    for other in ("kube-apiserver-cert-syncer", "kube-apiserver-check-endpoints", "setup"):
        write(f"{pod}/{other}/{other}/logs/current.log", SCHEDULER)
    lake.ingest("mg")
    assert sizes(lake) == [1, 152]


def test_docker_rotation_counts_down(lake):
    parts = lines(WRAPPERS["docker-split"](sample(2)))
    for nth, suffix in enumerate((".10", ".2", ".1", "")):
        write(
            f"d/ab-json.log{suffix}",
            "".join(parts[nth * 120 : None if nth == 3 else nth * 120 + 120]),
        )
    lake.ingest("d")
    assert content(lake) == content(ingested(sample(2)))


def test_only_the_info_file_of_klogs_own_files_is_read(lake):
    write("l/kube-apiserver.n1.root.log.INFO.20260528-100000.1", log((1, "W a")))
    write("l/kube-apiserver.n1.root.log.WARNING.20260528-100000.1", log((1, "W a"), version=None))
    lake.ingest("l")
    assert sizes(lake) == [4]


def test_interleaved_pods_are_separate_runs():
    pods = {
        "a/kube-apiserver": sample(2),
        "b/kube-apiserver": sample(3),
        "c/kube-scheduler": SCHEDULER,
    }
    tagged = [
        (n, f"[pod/{pod}] {line}\n")
        for pod, text in pods.items()
        for n, line in enumerate(text.splitlines())
    ]
    assert sizes(ingested("".join(line for _, line in sorted(tagged)))) == [152, 177]


def test_journal_opens_a_run_for_each_pid_and_keeps_all_of_k3s():
    def journal(program, text):
        return each_line(lambda line, t: f"{t:%b %d %H:%M:%S} n1 {program}: {line}")(text)

    first = 'time="x" level=info msg="Running kube-apiserver"\n' + log(
        (9, "Version: v1.30.3"), pid=8
    )
    text = "-- Logs begin at Thu 2026-05-28 --\n" + journal("k3s[8]", first) + "-- Reboot --\n"
    text += journal("kubelet[5]", SCHEDULER) + journal(
        "k3s[9]", log((60, "x"), version=None, pid=9)
    )
    assert sizes(ingested(text)) == [1, 5]


def test_journal_that_left_out_long_messages_says_so():
    text = WRAPPERS["journal-json"](log()) + '{"__REALTIME_TIMESTAMP":"1","MESSAGE":null}\n'
    assert "--all" in table(ingested(text), "sources")["reason"].item()


def test_restart_takes_its_preamble():
    flags = [(0, "W an early warning"), (0, 'FLAG: --v="2"')]
    later = datetime(2026, 5, 28, 10, 0, 5)
    second = "Flag --a has been deprecated, b\n" + log(*flags, version=None, start=later)
    text = log((2, "last words"), version="v1.31.0") + second + log(start=later, version="v1.31.0")
    runs = table(ingested(text), "runs").sort("started_at")
    assert runs.select("run_name", "event_count", "traces_logged").rows() == [
        ("input.log", 4, False),
        ("input.log#2", 6, True),
    ]


def test_fragment():
    (run,) = table(ingested(log((1, SERVING), version=None)), "runs").to_dicts()
    assert (run["start_kind"], run["version"], run["traces_logged"]) == ("fragment", None, None)


@pytest.mark.parametrize(
    "other", [{"pid": 2}, {"start": datetime(2026, 3, 1)}], ids=["pid", "date"]
)
def test_records_of_another_server_are_a_fragment(other):
    text = log((1, SERVING), (2, request(600))) + log((3, request(700)), version=None, **other)
    runs = table(ingested(text), "runs").sort("event_count")
    assert runs.select("start_kind", "event_count").rows() == [("fragment", 1), ("unknown", 5)]


def test_program_that_wraps_the_server_does_not_end_its_run():
    between = log((2, "Received signal terminated. Forwarding to sub-process"), version=None)
    text = log((1, SERVING), pid=18) + between + log((3, request(700)), version=None, pid=18)
    assert sizes(ingested(text)) == [6]


def test_clock_that_steps_back_is_a_warning(lake):
    summary = lake.ingest(write("a.log", log((60, "a"), (59, "a race"), (19, "b"))))
    assert summary.added == 1 and "clock steps back by 40 s" in summary.warnings[0][1]
    assert lake.ingest(write("b.log", log((60, "a"), (59, "a race"), pid=2))).warnings == []


@pytest.mark.parametrize("name", ["v1.20.3-json", "v1.30.3-json"])
@pytest.mark.parametrize(
    "prefix",
    [
        "2026-12-25T09:59:20.123456789Z ",
        "[pod/a/kube-apiserver] 2026-12-25T09:59:20.123456789Z ",
        "2026-12-25T09:59:20+0000 n1 kube-apiserver[812]: ",
        "2026-12-25T09:59:20+0000 n1 kube-apiserver: ",
        "2026-12-25T09:59:20.123456789Z stderr F ",
        "[2026-12-25T09:59:20.123Z] ",
    ],
)
def test_json_log_behind_a_prefix(name, prefix):
    text = recording(name)
    wrapped = ingested("".join(prefix + line for line in lines(text)))
    assert content(wrapped)["events"] == content(ingested(text))["events"]


def test_log_in_an_unknown_wrapper_is_listed_whatever_its_name(lake):
    write("logs/a.log", log())
    write("logs/export.csv", "".join(f'1,"{line.strip()}"\n' for line in lines(sample(2))))
    lake.ingest("logs")
    assert "no known wrapper" in lake.query("ingest_problems")["reason"].item()


SAVED = {
    "title": lambda text: "API server log\n\n" + text,
    "prompt": lambda text: f"$ kubectl logs kube-apiserver-n1\n{text}\n$ ",
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "web page": lambda text: text.replace("  ", " \u00a0"),
    "fence": lambda text: f"```\n{text}\n```\n",
    "double spacing": lambda text: "\n\n" + text.replace("\n", "\n\n") + "\n\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "indent": lambda text: "".join("    " + line for line in lines(text)),
    "line numbers": lambda text: "".join(f"{n:6}\t{line}" for n, line in enumerate(lines(text), 1)),
    "compose": lambda text: "".join("api-1  | " + line for line in lines(text)),
}


@pytest.mark.parametrize("number", [2, 4])
@pytest.mark.parametrize("save", SAVED)
def test_log_as_people_save_it(save, number):
    def read(text):
        lake = ingested(text)
        records = lake.sql(
            "SELECT run_id, ts, kind, subject, template FROM events"
            " WHERE format != 'bare' ORDER BY seq"
        )
        traces = table(lake, "traces").drop("seq")
        return records.rows(), traces.rows(), table(lake, "trace_steps").drop("seq").rows()

    assert read(SAVED[save](sample(number))) == read(sample(number))


@pytest.mark.parametrize("between", ["", "\n", " "])
@pytest.mark.parametrize(("first", "second"), [(2, 3), (2, 4), (4, 3), (1, 0), (1, 2)])
def test_two_logs_pasted_into_one_file(lake, first, second, between):
    lake.ingest(write("a.log", sample(first)), write("b.log", sample(second)))
    assert content(ingested(sample(first) + between + sample(second))) == content(lake)


def test_plain_log_pasted_before_a_wrapped_one():
    assert sizes(ingested(sample(2).encode() + b"\n" + cri(sample(3)))) == [152, 177]


def test_same_log_pasted_twice_counts_once():
    assert sizes(ingested(sample(2) + "\n" + flattened(sample(2)))) == [177]


def test_invalid_bytes_are_replaced_and_counted():
    lake = ingested(log((1, "a@@b \ufffd")).encode().replace(b"@", b"\xff"))
    assert table(lake, "events")["message"][-1] == "a\ufffd\ufffdb \ufffd"
    assert table(lake, "sources")["bad_byte_count"].item() == 2


def test_latin_1_keeps_microseconds():
    text = 'Trace[7]: "Get" (started: 2026-05-28 10:00:00 +0000 UTC m=+1) (total time: 1s):\n'
    text += "Trace[7]: [250µs] [250µs] a"
    assert (
        table(ingested(log((1, text)).encode("latin-1")), "trace_steps")["duration_ms"].item()
        == 0.25
    )


@pytest.mark.parametrize("container", ["gzip", "zstd", "xz"])
def test_cut_off_compressed_file_keeps_what_can_be_read(container):
    from wrapping import CONTAINERS

    packed = CONTAINERS[container](recording("v1.30.3-v4-short").encode())
    lake = ingested(packed[: len(packed) * 3 // 4])
    (source,) = table(lake, "sources").to_dicts()
    assert source["status"] == "ok" and "cut off" in source["reason"]
    assert 500 < source["record_count"] < 2085


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_cut_off_archive_keeps_its_first_members(lake, mode):
    noise = random.Random(1).randbytes(90_000)
    packed = tar({"a.log": sample(2).encode(), "b.bin": noise, "c.log": b"x"}, mode)
    summary = lake.ingest(write("x.tar", packed[:-40_000]))
    assert sizes(lake) == [177]
    assert "cut off" in summary.failures[0].reason


def nested(depth):
    return zipped({"in": nested(depth - 1)}) if depth else log().encode()


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (lambda: gzip.compress(log((1, "x" * (33 << 20))).encode(), 1), {}, "limit of 32 MiB"),
        (lambda: gzip.compress(cri(log((1, "x" * (33 << 20))), 1 << 20), 1), {}, "limit of 32 MiB"),
        (lambda: gzip.compress(b"\0" * (3 << 20)), {"max_file_bytes": 1 << 20}, "limit of 1 MiB"),
        (lambda: nested(4), {}, "more than 3 deep"),
        (lambda: bytes(range(256)) * 9, {}, "binary"),
        (lambda: b"Error: unknown flag: --x\n", {}, "unknown flag"),
        (lambda: b"\x1f\x8bnot gzip at all", {}, "cannot be read"),
        (lambda: b"PK\x03\x04 not a zip", {}, "damaged archive"),
        (lambda: each_line(lambda line, _: f'1,"{line}"')(log()).encode(), {}, "no known wrapper"),
    ],
    ids=range(9),
)
def test_bad_file_fails_with_its_cause_and_costs_no_other(lake, data, options, words):
    write("logs/a/kube-apiserver.log", data())
    write("logs/b/kube-apiserver.log", sample(2))
    summary = lake.ingest("logs/a/kube-apiserver.log", "logs/b", **options)
    assert (summary.added, summary.failed) == (1, 1)
    assert words in summary.failures[0].reason
    assert words in lake.query("ingest_problems")["reason"].item()


def test_archives_three_deep_are_read():
    assert sizes(ingested(nested(3))) == [3]


def test_standard_input(lake):
    done = bootlake("ingest", "-", "--store", lake.path, input=sample(2))
    assert (done.returncode, sizes(lake)) == (0, [177])


def test_odd_paths(tmp_path):
    lake = Lake(tmp_path / "it's [a] run_id=7 *?" / "run_id=7" / "store")
    folder = lake.path.parent
    write(os.fsdecode(os.fsencode(folder) + b"/\xff/kube-apiserver.log"), sample(2))
    (folder / "loop").symlink_to(folder)
    for _ in range(2):  # the second time, the store is in the folder
        assert lake.ingest(folder).run_count == 1
    assert (
        lake.sql("SELECT DISTINCT run_name FROM events JOIN runs USING (run_id)").item()
        == r"\xff/kube-apiserver.log"
    )
    lake.verify()

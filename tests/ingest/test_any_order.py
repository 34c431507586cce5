"""However the files arrive, the store is that of one fresh ingest of each at its longest."""

import gzip
import json
import random
import shutil
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from bootlake import Lake
from bootlake.schema import PUBLIC_TABLES
from control_plane import audited, etcd, zap
from logs import CLASSES, SERVING, allocated, boot, day, endpoints, lines, log, request, write
from stores import table

pytestmark = pytest.mark.slow

NIGHTS = 5
A, B = "192.0.2.1", "192.0.2.2"
COMPARED = [each for each in PUBLIC_TABLES if each.name not in ("sources", "past_findings")]


def server(start, pid):
    """It bootstraps a cluster, and is then restarted."""
    busy = [(10 + n, request(600 + n) if n % 2 else allocated(f"shop/s{n}")) for n in range(8)]
    later = start.replace(minute=start.minute + 2)
    again = log((2, SERVING), (3, CLASSES), (4, request(900)), start=later, pid=pid)
    return boot(2, (3, endpoints(A)), *busy, start=start, pid=pid) + again


def requests(start):
    """A watch is open from the first line to the last."""
    watch = {"verb": "watch", "start": start}
    between = "".join(audited(second, start=start) for second in range(1, 13))
    return audited(0, stage="ResponseStarted", **watch) + between + audited(0, 60, **watch)


def uploaded(rng, text, *, expires=False):
    """What each night finds of a file that comes late and in pieces, and then the whole of it."""
    sizes = sorted(rng.choice([-1, len(text), rng.randrange(len(text))]) for _ in range(NIGHTS - 2))
    nights = [None if size < 0 else text[:size] for size in sizes]
    return [*nights, text, None if expires and rng.random() < 0.5 else text], text


def rotated(rng, path, text):
    """The same for each name of a log that is rotated every night, and whose old files expire."""
    whole = lines(text)
    starts = [at for at, line in enumerate(whole) if at > 3 and not line.startswith("Trace")]
    cuts = [0, *sorted(rng.sample(starts, NIGHTS - 1)), len(whole)]
    pieces = ["".join(whole[cuts[n] : cuts[n + 1]]) for n in range(NIGHTS)]
    by_age, kept = rng.random() < 0.5, rng.randint(1, 3)

    def files(night, live, kept):
        older = {
            f"{path}.{night - n}" if by_age else f"{path}.20260528-10000{n}.gz": (
                pieces[n] if by_age else gzip.compress(pieces[n].encode(), mtime=0)
            )
            for n in range(max(night - kept, 0), night)
        }
        return older | {path: live}

    def begun(piece):
        return piece[: rng.randint(len(lines(piece)[0]), len(piece))]

    nights = [files(n, begun(pieces[n]), kept) for n in range(NIGHTS - 1)]
    return [*nights, files(NIGHTS - 1, pieces[-1], kept)], files(NIGHTS - 1, pieces[-1], NIGHTS)


def sidecars(kind, number, start):
    epoch = start.replace(tzinfo=UTC).timestamp()
    if kind == "prow":
        job = {"spec": {"job": "pull-e2e"}, "status": {"build_id": f"10{number}"}}
        return f"e2e/10{number}", {
            "started.json": json.dumps({"timestamp": epoch - 60}),
            "prowjob.json": json.dumps(job),
            "finished.json": json.dumps({"timestamp": epoch + 600, "result": "SUCCESS"}),
        }
    if kind == "zuul":
        build = f"{number}abcdef0" * 4
        names = f"      branch: main\n      build: {build}\n      job: aio-cilium\n"
        return build, {
            "zuul-info/inventory.yaml": f"all:\n  vars:\n    zuul:\n{names}",
            "job-output.txt": f"{start:%F %T.%f} | Job console starting\n",
        }
    return f"loose/{number}", {}


def fleet(rng, *, all_rotate):
    """For each night, the files that it finds; and all files at their longest."""
    nights, final = [{} for _ in range(NIGHTS)], {}

    def add(path, text, *, rotates=False, expires=False):
        if rotates and rng.random() < 0.5:
            own, whole = rotated(rng, path, text)
        else:
            texts, text = uploaded(rng, text, expires=expires)
            own, whole = [{} if each is None else {path: each} for each in texts], {path: text}
        for night, files in zip(nights, own, strict=True):
            night.update(files)
        final.update(whole)

    for number, kind in enumerate(rng.sample(["prow", "zuul", "loose", "loose"], 3)):
        start = day(0, 20 * number)  # so that each cluster's logs could be a neighbour's
        folder, beside = sidecars(kind, number, start)
        for name, text in beside.items():
            add(f"{folder}/{name}", text, expires=True)
        text = server(start, pid=1 + number)
        add(f"{folder}/n1/kube-apiserver.log", text, rotates=True)
        if final[f"{folder}/n1/kube-apiserver.log"] == text and rng.random() < 0.6:
            add(f"{folder}/n1/snapshot/kube-apiserver.log", "".join(lines(text)[:6]))
        if rng.random() < 0.3:
            add(f"{folder}/n1/tail/kube-apiserver.log", "".join(lines(text)[7:14]))
        syncs = (zap(5 + n, "slow fdatasync", took="2s", start=start) for n in range(6))
        add(f"{folder}/n1/etcd.log", etcd(*syncs, start=start), rotates=all_rotate)
        add(f"{folder}/n1/audit.log", requests(start), rotates=all_rotate)
    return nights, final


def lay_out(files):
    for path in Path("logs").rglob("*"):
        if path.is_file() and str(path.relative_to("logs")) not in files:
            path.unlink()
    for name, text in files.items():
        path, data = Path("logs", name), text.encode() if isinstance(text, str) else text
        if not path.exists() or path.read_bytes() != data:
            write(path, data)


def edit(rng, lake, *, prunes_runs):
    """Label or prune a run or a build. Returns how to do the same to another store."""
    runs = table(lake, "runs").filter(
        pl.col("version").is_not_null(), ~pl.col("path").str.contains("snapshot")
    )
    if runs.is_empty():
        return lambda other: None
    run = runs.sort("started_at").row(rng.randrange(runs.height), named=True)
    is_build, prunes = run["build_id"] and rng.random() < 0.4, rng.random() < 0.4
    prunes = prunes and (is_build or prunes_runs)
    labels = {rng.choice(["note", "result"]): rng.choice(["FAILURE", "ABORTED"])}

    def apply(lake):
        own = table(lake, "runs").filter(started_at=run["started_at"], version=run["version"])
        own = own.sort("event_count").tail(1)  # a snapshot can be too short to have the run's id
        name = own["build_id" if is_build else "run_id"].item()
        lake.prune(runs=name) if prunes else lake.label(name, labels)

    apply(lake)
    return apply


def tables(lake):
    lake.verify()
    return {
        each.name: table(lake, each.name)
        .drop("source_id", strict=False)
        .sort(["audit_id" if key == "source_id" else key for key in each.key])
        for each in COMPARED
    }


@pytest.mark.parametrize("seed", [0, 1])
def test_store_is_that_of_one_fresh_ingest(lake, seed):
    rng = random.Random(seed)
    (nights, final), edits = fleet(rng, all_rotate=bool(seed % 2)), []
    for number, files in enumerate(nights):
        lay_out(files)
        wrong = {"year": 2024, "labels": {"taem": "a"}} if number == 0 else {}
        lake.ingest("logs", **{"year": 2026, "labels": {"team": "a"}} | wrong)
        if number and rng.random() < 0.7:
            # The logs that go with a cluster's last run can come back only from their files.
            edits.append(edit(rng, lake, prunes_runs=not seed % 2))
        rng.choice([lake.compact, lake.reparse, *[lake.exists] * 6])()
    lay_out(final)
    fresh = Lake("fresh")
    fresh.ingest("logs", year=2026, labels={"team": "a"})
    for apply in edits:
        apply(fresh)
    found, expected = tables(lake), tables(fresh)
    for name in expected:
        assert found[name].to_dicts() == expected[name].to_dicts(), name


def test_build_that_takes_anothers_folder_takes_nothing_away(lake):
    for number in range(3):
        shutil.rmtree("latest", ignore_errors=True)
        for name, text in sidecars("prow", number, day(number))[1].items():
            write(f"latest/{name}", text)
        text = "Error: unknown flag: --a\n" if number else boot(1)
        write("latest/pods/kube-apiserver.log", text)
        lake.ingest("latest")
    lake.verify()
    builds = table(lake, "builds").sort("build")
    assert builds["build", "run_count"].rows() == [("100", 1), ("101", 1), ("102", 1)]


def test_log_that_rolls_on_over_new_year_stays_one_run(lake):
    start = datetime(2025, 12, 31, 23, 59)
    text = lines(boot(1, (90, allocated("a/b")), (200, allocated("a/c")), start=start))
    for older, live in ((text[:5], text[5:6]), (text[5:6], text[6:])):
        write("logs/kube-apiserver.log.1", "".join(older))
        write("logs/kube-apiserver.log", "".join(live))
        lake.ingest("logs", year=2025)
    run = table(lake, "runs")["started_at", "ended_at", "event_count"]
    assert run.rows() == [(start, datetime(2026, 1, 1, 0, 2, 20), 7)]


def test_log_of_a_server_that_comes_later_is_not_lost_with_a_neighbour(lake):
    write("logs/a/kube-apiserver.log", boot(1))
    write("logs/b/etcd.log", etcd(start=day(0, 5)))
    lake.ingest("logs")
    lake.prune(runs="a/kube-apiserver.log")
    write("logs/a/etcd.log", etcd())
    write("logs/b/kube-apiserver.log", boot(1, start=day(0, 5)))
    lake.ingest("logs")
    assert table(lake, "component_logs")["log_name", "cluster_id"].rows() == [
        ("b/etcd.log", table(lake, "runs")["run_id"].item())
    ]


def test_log_that_comes_before_its_sidecars_is_not_pruned_with_the_build_before(lake):
    def upload(number):
        lake.ingest(write("latest/kube-apiserver.log", boot(1, start=day(number))).parent)
        for name, text in sidecars("prow", number, day(number))[1].items():
            write(f"latest/{name}", text)
        lake.ingest("latest")

    upload(1)
    lake.prune(runs="101")
    upload(2)
    assert table(lake, "builds")["build", "run_count"].rows() == [("102", 1)]


def test_log_that_expires_before_its_sidecars_come_is_of_their_build(lake):
    lake.ingest(write("e2e/1/pods/0.log", boot(1)))
    shutil.rmtree("e2e/1/pods")
    lake.ingest(write("e2e/1/finished.json", '{"passed": true}').parent)
    assert table(lake, "builds")["outcome", "run_count"].rows() == [("passed", 1)]


def test_compressed_files_that_are_cut_or_packed_anew(lake):
    text = lines(boot(1, *((n, allocated(f"a/s{n}")) for n in range(2, 300))))
    path, packed = "logs/kube-apiserver.log", gzip.compress("".join(text[:200]).encode())
    for data in (gzip.compress(text[0].encode()), packed):
        lake.ingest(write(f"{path}.gz", data).parent)
    Path(f"{path}.gz").unlink()
    write(f"{path}.1.gz", packed[: len(packed) // 2])
    lake.ingest(write(path, "".join(text[200:])).parent)
    assert table(lake, "runs")["event_count"].to_list() == [len(text)]
    lake.verify()

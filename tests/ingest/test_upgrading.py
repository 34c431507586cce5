"""Logs that an older release has cut into other runs. That release is this one, less some rules."""

import pytest

from bootlake import Lake
from bootlake.components.apiserver import notes, runs
from bootlake.ingest import copies, options
from bootlake.ingest.copies import to_rows
from bootlake.read import rotation
from logs import CLASSES, SERVING, boot, day, lines, log, request, write
from stores import content, counts, plain, table

LOOP = "".join(
    log((0, "external host was not specified, using a"), (1, "F x"), version=None, start=day(0, n))
    for n in (0, 10, 20)
)
WHOLE = lines(boot(1, (2, request(600)), (3, request(700))))


@pytest.fixture
def older(lake, monkeypatch):
    def ingest(*paths):
        with monkeypatch.context() as patch:
            patch.setattr(options, "READER_VERSION", 0)
            patch.setattr(
                copies, "to_rows", lambda own: to_rows(own).with_columns(reader_version=0)
            )
            patch.setattr(runs, "_with_failed_starts", lambda segments: segments)
            patch.setattr(rotation, "_place", lambda path: None)
            patch.setattr(notes, "mixed_families", lambda segments, _: segments["family"].clear())
            lake.ingest(paths, year=2026)

    write("logs/loop.log", LOOP)
    write("logs/kube-apiserver.log-2026052810", "".join(WHOLE[:8]))
    write("logs/kube-apiserver.log", "".join(WHOLE[8:]))
    return ingest


def labels(lake):
    return plain(lake, "SELECT run_name, labels['note'] FROM runs ORDER BY 1").rows()


@pytest.mark.parametrize("change", ["none", "grown", "moved"])
def test_phantoms_are_replaced_and_labels_carry_over(lake, older, change, tmp_path):
    older("logs")
    lake.label("loop.log", {"note": "loop"})
    lake.label(
        table(lake, "runs").filter(run_name="kube-apiserver.log")["run_id"].item(), {"note": "tail"}
    )
    if change == "grown":
        write("logs/loop.log", LOOP + "a last line\n")
    folder = (tmp_path / "logs").rename("moved") if change == "moved" else "logs"
    assert counts(lake.ingest(folder, year=2026)) == (3, 1, 0, 0)
    assert labels(lake) == [("kube-apiserver.log", "tail")] + [
        (f"loop.log{nth}", "loop") for nth in ("", "#2", "#3")
    ]
    fresh = Lake("fresh")
    fresh.ingest(folder, year=2026)
    assert content(lake)["events"] == content(fresh)["events"]
    assert table(lake, "sources").height == 3 or change == "moved"
    lake.verify()


def test_pruned_runs_stay_away(lake, older):
    older("logs")
    lake.prune(runs="loop.log")
    assert lake.ingest("logs", year=2026).pruned == 3
    assert lake.ingest("logs", year=2026, labels={"k": "v"}).pruned == 3
    assert table(lake, "runs").height == 1
    assert lake.ingest("logs", year=2026, force=True).added == 3


def test_another_log_at_the_same_path_inherits_nothing_and_removes_nothing(lake, older):
    older("logs")
    lake.prune(runs="loop.log")
    write("logs/loop.log", boot(1, start=day(1)))
    write("logs/kube-apiserver.log", boot(1, start=day(2)))
    summary = lake.ingest("logs/loop.log", "logs/kube-apiserver.log", year=2026)
    assert (summary.added, table(lake, "runs").height) == (2, 4)


def test_runs_of_servers_that_were_mixed_go(lake, older):
    two = [lines(log((1, SERVING), (2, CLASSES), start=day(0, n / 4))) for n in (0, 1)]
    older(write("mixed.log", "".join(sorted(two[0] + two[1], key=lambda line: line[:21]))))
    assert table(lake, "runs").height == 2
    assert lake.ingest("mixed.log").failed == 1
    assert table(lake, "runs").is_empty() and lake.query("ingest_problems").height == 1

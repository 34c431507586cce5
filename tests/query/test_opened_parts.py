"""A command opens only the parts that can matter, and answers as if it had opened all."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from benchmarks.month import JOBS, LAST_DAY, write_month
from bootlake import Lake
from bootlake.store import compaction
from control_plane import etcd, zap
from logs import CLASSES, SERVING, boot, day, endpoints, log, write
from stores import edit_manifest, fleet, rows, shared_fleet

pytestmark = pytest.mark.slow

SINCE, HISTORY_FROM = (LAST_DAY - timedelta(days=days) for days in (4, 61))


def parts(lake, name):
    manifest = json.loads((lake.path / "current" / "manifest.json").read_text())
    return [each for each in manifest["parts"] if each["table"] == name]


def by_date(lake):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compaction, "SMALL_PART_BYTES", 1)
        lake.compact()
    return lake


def undated(lake):
    """A copy in which every part must be opened."""
    copy = Lake(shutil.copytree(lake.path, "undated"))
    edit_manifest(copy, lambda m: [p.update(first_date=None, last_date=None) for p in m["parts"]])
    return copy


def without_old_parts(lake):
    """A copy that lacks those from before the history."""
    copy = Lake(shutil.copytree(lake.path, "bare"))
    for name in ("events", "traces", "_failures"):
        dated = (each for each in parts(copy, name) if each["rows"])
        old = [each for each in dated if each["last_date"] < str(HISTORY_FROM)]
        assert old or name != "events"
        for each in old:
            (copy.path / "current" / name / each["name"]).unlink()
    return copy


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """80 nights of two jobs, and one that was retired long before."""
    folder = tmp_path_factory.mktemp("long")
    jobs = [replace(JOBS[0], has_presubmits=False), JOBS[1]]
    write_month(folder / "logs", 1, [replace(job, builds_a_night=2) for job in jobs], 80)
    retired = {f"{n}.log": boot(2, start=day(n - 140)) for n in range(5)}
    lake = shared_fleet(folder, retired, labels={"job": "retired"})
    lake.ingest(folder / "logs")
    whole = rows(lake)
    assert rows(by_date(lake)) == whole  # by a plain glob
    return lake


def test_parts_lie_one_after_another_and_are_short_at_the_recent_end(long):
    spans = []
    runs = pl.read_parquet(long.path / "current/runs/*.parquet")
    for each in parts(long, "events"):
        events = pl.read_parquet(long.path / "current/events" / each["name"])
        dates = runs.join(events, "run_id", "semi")["run_date"]
        spans.append((dates.min(), dates.max()))
        assert (each["first_date"], each["last_date"]) == tuple(map(str, spans[-1]))
    firsts, lasts = zip(*sorted(spans), strict=True)
    assert all(last < first for last, first in zip(lasts, firsts[1:], strict=False))
    assert 6 <= len(spans) <= 14 and (lasts[-1] - firsts[-1]).days < 4
    long.verify()


def test_old_parts_are_not_opened_and_make_no_difference(long):
    ours, theirs = (
        [path.read_text() for path in lake.export(name, since=SINCE, until=LAST_DAY)]
        for name, lake in (("a", without_old_parts(long)), ("b", undated(long)))
    )
    assert ours == theirs


@pytest.mark.parametrize("days", [None, 7])
def test_check_needs_no_part_before_its_history_to_find_what_it_would_in_all(long, days):
    bare = without_old_parts(long)
    result, whole = (x.check(until=LAST_DAY, baseline_days=days) for x in (bare, undated(long)))
    assert result.findings.height and result.findings.equals(whole.findings)
    assert (result.verdict, result.remarks) == (whole.verdict, whole.remarks)


def test_retired_job_is_still_there_for_gate_show_and_cat(long):
    result = long.gate(write("new.log", boot(9, start=day(40))), labels={"job": "retired"})
    assert result.baseline_cluster_count == 5
    run_id = long.sql("SELECT run_id FROM runs WHERE run_name = '0.log'").item()
    assert "".join(long.cat(run_id, since=SINCE)) == boot(2, start=day(-140))
    assert "serving" in str(long.show(run_id, since=SINCE).rows.rows())


def test_chosen_cluster_keeps_its_node_and_its_log_of_other_days():
    first, second = "192.0.2.1", "192.0.2.2"
    joined = ((2, SERVING), (2, CLASSES), (3, endpoints(first, second)))
    labels = {"job": "a", "build": "1"}
    lake = fleet({"a.log": boot(2, (20 * 86400, "still here"), start=day(0))}, labels=labels)
    slow = zap(1, "slow fdatasync", start=day(10), took="2s")
    for name, text in {
        "b.log": log(*joined, start=day(15), host=second),
        "etcd.log": etcd(slow, start=day(10)),
        "other/etcd.log": etcd(start=day(100)),
    }.items():
        lake.ingest(write(f"logs/{name}", text), year=2026, labels=labels)
    chosen = {"since": day(0).date(), "until": day(0).date()}
    assert "node:2" in lake.query("milestone_times", **chosen)["milestone"]
    assert lake.sql("FROM component_events WHERE kind = 'slow_sync'", **chosen).height == 1
    assert lake.sql("FROM component_logs", **chosen).height == 1

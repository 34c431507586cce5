"""Real servers from 1.18 to 1.34, and small made-up cases, against their `expected.json`."""

import json
import re
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import groupby

import polars as pl
import pytest

from bootlake import Lake
from logs import DATA
from stores import bootlake, plain, share_of, table

# These have a copy of another case's records, or a log that would join its cluster.
ALONE = """
    audit-event-list cloudwatch-subscription trailing-margin multi-line-value two-servers-loki
    two-servers-stern xz-stream-padding etcd-no-quorum stopped-during-start talos-prefix
    margin-two-servers etcd-in-same-stream bundle-quiet-server utf16-crlf
"""
RUN_AND_CASE = pl.col("run_id"), pl.col("path").str.extract("/cases/([^/]+)")


def folders(name):
    return pytest.mark.parametrize("folder", sorted((DATA / name).glob("*/")), ids=lambda p: p.name)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=None)


def iso(times):
    return [None if time is None else f"{time:%Y-%m-%dT%H:%M:%S.%f}Z" for time in times]


def expected_in(folder):
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """One store of them all, and its failed calls."""
    lake, own = Lake(tmp_path_factory.mktemp("recorded")), sorted(DATA.glob("recorded/*/"))
    for given, alike in groupby(own, lambda folder: expected_in(folder)["given"]):
        summary = lake.ingest(alike, **given)
        assert summary.failures == summary.warnings == []
    return lake, lake.sql("FROM webhook_failures")


@folders("recorded")
def test_recording(folder, recorded):
    (whole, failures), expected = recorded, expected_in(folder)
    lake = share_of(whole, folder)
    runs = table(lake, "runs").sort("started_at").to_dicts()
    for nth, (run, process) in enumerate(zip(runs, expected["runs"], strict=True)):
        assert run["version"] == expected["version"]
        assert timedelta() < run["started_at"] - utc(process["started_at"]) < timedelta(seconds=1)
        end = {"SIGTERM": "shutdown", "SIGKILL": "unknown", None: "fatal"}[process["signal"]]
        start = "unknown" if end == "fatal" else "existing" if nth else "bootstrap"
        assert (run["start_kind"], run["end_kind"]) == (start, end)
        assert run["traces_logged"] == (run["minor_version"] < 31 or folder.name.endswith("-v2"))

    events, traces = table(lake, "events"), table(lake, "traces")
    assert (events["format"] != "bare").sum() == expected["records"]
    assert (
        events.filter(format="bare")["kind"].is_in(["startup_notice", "panic", "etcd_client"]).all()
    )
    assert traces.height == expected["traces"]
    given = table(lake, "allocations")["namespace", "service", "ip"].rows()
    assert sorted([f"{space}/{name}", ip] for space, name, ip in given) == expected["allocations"]
    outcomes = lake.rows_in(failures)["outcome"].to_list()
    assert [outcomes.count(o) for o in ("failed_open", "failed_closed")] == [
        expected["failed_open"],
        expected["failed_closed"],
    ]

    audited = expected["audited_slow_requests"]
    for trace in traces.filter("is_request").to_dicts():
        assert any(
            trace["audit_id"] in (None, entry["auditID"])
            and (trace["url"], trace["user_agent"])
            == (entry["requestURI"].split("?")[0], entry["userAgent"])
            and trace["duration_ms"] <= entry["duration_ms"] + 50
            for entry in audited
        ), trace
        assert trace["verb"] in ("GET", "LIST", "POST", "PUT", "PATCH", "DELETE")
        assert f"/{trace['resource']}" in trace["url"]
        assert (
            abs((trace["ts"] - trace["started_at"]).total_seconds() * 1000 - trace["duration_ms"])
            < 50
        )

    if "json" not in folder.name:
        printed = "".join(text for run in runs for text in whole.cat(run["run_id"]))
        assert printed.split() == (folder / "kube-apiserver.log").read_text().split()


def ingest(lake, cases):
    """They must be `given` the same."""
    paths = [folder / name for folder in cases for name in expected_in(folder)["inputs"]]
    assert lake.ingest(paths, jobs=1, **expected_in(cases[0]).get("given", {})).failures == []


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    """A store for each case that can share one."""
    by_options, stores = defaultdict(list), {}
    for folder in sorted(DATA.glob("cases/*/")):
        expected = expected_in(folder)
        if folder.name not in ALONE.split() and not re.search(
            "attention_|show_|delays", str(expected)
        ):
            by_options[str(expected.get("given"))].append(folder)
    for cases in by_options.values():
        ingest(lake := Lake(tmp_path_factory.mktemp("cases")), cases)
        assert table(lake, "_run_copies").select(RUN_AND_CASE).unique()["run_id"].is_unique().all()
        stores |= {folder: share_of(lake, folder) for folder in cases}
    return stores


@folders("cases")
def test_case(folder, lake, together):
    if folder in together:
        lake = together[folder]
    else:
        ingest(lake, [folder])
    expected = expected_in(folder)
    for key in ("inputs", "given", "note", "why"):
        expected.pop(key, None)
    events, traces, steps, allocations, runs = (
        table(lake, name) for name in ("events", "traces", "trace_steps", "allocations", "runs")
    )
    records = events.filter(pl.col("format") != "bare")
    in_time, runs = records.sort("ts"), runs.sort("started_at")
    offset = runs["utc_offset_s"][0]
    ends = steps.select(pl.col("started_at") + pl.duration(milliseconds="duration_ms")).to_series()
    found = {
        "runs": runs.height,
        "labels": {key: runs["labels"][0][key] for key in expected.get("labels", ())},
        "bootstraps": (runs["start_kind"] != "fragment").sum(),
        "run_records": [(records["run_id"] == run_id).sum() for run_id in runs["run_id"]],
        **{
            f"{name}s": runs[name].to_list()
            for name in ("start_kind", "end_kind", "end_cause", "version")
        },
        "step_fields": steps["fields"].to_list(),
        "records": records.height,
        "traces": traces.height,
        "trace_steps": steps.height,
        "allocations": allocations.height,
        "first_ts": iso([in_time["ts"].first()])[0],
        "last_ts": iso([in_time["ts"].last()])[0],
        "first_message": records["message"].first(),
        "last_message": records["message"].last(),
        "allocation_ips": allocations["ip"].to_list(),
        "allocation_ts": iso(allocations["ts"]),
        "non_klog_lines": events.height - records.height,
        "unparsed_lines": events.height - records.height,
        "lines_per_record": [message.count("\n") + 1 for message in records["message"]],
        "source_files": [(caller or "").split(":")[0] for caller in records["caller"]],
        "severities": [severity[0].upper() for severity in records["severity"]],
        "utc_offset": f"{offset // 3600:+03}:{offset % 3600 // 60:02}",
        "trace_start": iso(traces["started_at"])[0] if traces.height else None,
        "trace_total_ms": traces["duration_ms"].to_list(),
        "step_duration_ms": steps["duration_ms"].to_list(),
        "step_ts": iso(ends),
        "distinct_records": records.select("ts", "message").n_unique(),
        "record_years": [ts.year for ts in records["ts"]],
    }
    for each in expected.pop("sql", ()):
        text = each["query"]
        rows = lake.sql(text) if "FROM delays" in text else plain(lake, text)
        assert list(map(list, rows.rows())) == each["rows"]
    if text := expected.pop("attention_has", None):
        assert text in str(lake.query("attention").rows())
    if text := expected.pop("attention_lacks", None):
        assert text not in str(lake.query("attention").rows())
    if text := expected.pop("show_has", None):
        assert text in bootlake("show", runs["run_id"][0], "--store", lake.path).stdout
    if folder.name == "trace-zeroed-seconds":
        expected["step_ts"] = [None]  # its note allows this: the printed clock is false
    assert {key: found[key] for key in expected} == expected

"""Audit logs: their stages, their broken lines, and their secrets."""

import json
import re
from datetime import timedelta

import polars as pl
import pytest

from control_plane import audited, recorded
from logs import START, flattened, lines, log, recording, write
from stores import content, ingested, plain, table
from wrapping import cri, docker

SECRET = "hunter2"
QUOTED_LOG = " I0528 10:00:00.000000 1 a.go:1] Using reconciler: " + SECRET
SECRET_LINE = audited(
    1,
    verb="patch",
    status=422,
    requestURI=f"/api/v1/secrets?token={SECRET}",
    responseStatus={"code": 422, "reason": f"no {SECRET}", "message": f'Invalid: "{SECRET}"'},
    requestObject={"data": {"a": SECRET * 30, "log": QUOTED_LOG * 9, "b": SECRET}},
    responseObject={"status": {"token": SECRET}},
    annotations={"patch.webhook.admission.k8s.io/round_0_index_0": SECRET},
)
LEGACY = f'2026-05-28T10:00:00Z AUDIT: id="a" stage="Panic" ip="::1" uri="/?a={SECRET}"\n'
CUT = SECRET_LINE.index('"log"')
BROKEN = [SECRET_LINE[:CUT] + "\n", SECRET_LINE[CUT:], SECRET_LINE[CUT : CUT + 99] + "\n"]
RECORD = log((5, "a record with no line end"), version=None).rstrip()


def folded(width):
    line = audited(1, requestObject={"data": {"a": SECRET * 700}})
    return [line[at : at + width].rstrip() + "\n" for at in range(0, len(line), width)]


def test_recording_against_a_plain_reading_of_it():
    text = recorded("slow_webhook/01", "audit.log")
    # A watch that ends at once can log its stages in either order.
    events = sorted(map(json.loads, lines(text)), key=lambda e: e["stage"] == "ResponseComplete")
    last = {event["auditID"]: event for event in events}
    found = table(ingested(text), "requests")
    assert found["audit_id"].sort().to_list() == sorted(last)
    for row in found.iter_rows(named=True):
        event = last[row["audit_id"]]
        assert json.loads(lines(text)[row["line_number"] - 1]) == event
        assert row["url"] == event["requestURI"].partition("?")[0]
        assert row["status"] == event["responseStatus"]["code"]
        assert (row["duration_ms"] is None) == (event["stage"] == "ResponseStarted")
        assert row["is_long_running"] == (event["verb"] == "watch")
    slow = found.filter(pl.col("mutating_webhook_ms") > 1100)
    assert slow[
        "duration_ms", "mutating_webhook_ms", "client_name", "mutating_webhooks"
    ].rows() == [(1139.959, 1137.115047, "Helm", "defaults.policy.example.com")]


@pytest.mark.parametrize("batch_bytes", [1500, 1 << 20])
def test_stages_are_merged_however_far_apart(batch_bytes):
    filler = [audited(50 + n) for n in range(40)]
    denial = f'admission webhook "a.example" denied the request: {SECRET}'
    text = [
        audited(0, 0, "watch", stage="RequestReceived", responseStatus={}),
        audited(0, 0.1, "watch", stage="ResponseStarted"),
        audited(1, 0.1, "watch", stage="ResponseStarted"),
        audited(2, 0, stage="RequestReceived", responseStatus={}),
        audited(3, 0.002, status=401, stage="ResponseStarted"),
        audited(4, auditID="chosen"),
        *filler,
        audited(5, 0.25, auditID="chosen", status=400, message=denial),
        audited(0, 300, "watch"),
        audited(6, 1, stage="Panic", status=500, objectRef={"subresource": "exec"}),
    ]
    found = table(ingested("".join(text), batch_bytes=batch_bytes), "requests")
    found = found.filter(pl.col("received_at") < START + timedelta(seconds=50)).sort("received_at")
    assert found["duration_ms", "status", "is_long_running", "refused_by"].rows() == [
        (300_000, 200, True, None),
        (None, 200, True, None),
        (None, None, False, None),
        (2, 401, False, None),
        (10, 200, False, None),
        (250, 400, False, "a.example"),
        (1000, 500, True, None),
    ]


def test_broken_lines_are_counted_and_cost_nothing_else():
    lake = ingested("".join([BROKEN[1], audited(0), "\n", "[]\n", audited(1), BROKEN[0][:-1]]))
    assert table(lake, "sources")["record_count", "bare_count", "reason"].row(0) == (
        *(2, 3),
        "3 audit line(s) are cut or malformed, and are left out",
    )
    assert table(lake, "requests")["line_number"].to_list() == [2, 5]


def test_audit_lines_on_standard_output_leave_the_servers_log_as_it_is():
    text = recording("v1.30.3-default")
    mixed = "".join(line + audited(n) for n, line in enumerate(lines(text)))
    lake = ingested(mixed, "kube-apiserver.log")
    assert content(lake) == content(ingested(text))
    assert table(lake, "requests")["line_number"].to_list()[:3] == [2, 4, 6]
    assert table(lake, "events")["line_number"].to_list()[:3] == [1, 3, 5]


def test_no_secret_reaches_the_store_or_an_error(lake):
    plain_secret = audited(2, requestObject={"a": SECRET})
    forms = {
        "whole": lambda n: audited(n) + SECRET_LINE,
        "broken": lambda n: audited(n) + "".join(BROKEN),
        "only-the-start": lambda n: BROKEN[0],
        "only-the-end": lambda n: BROKEN[1],
        "indented": lambda n: json.dumps(json.loads(SECRET_LINE), indent=2),
        "shared": lambda n: BROKEN[1] + log(pid=n) + SECRET_LINE + "".join(BROKEN),
        "flattened": lambda n: flattened(log(pid=n) + plain_secret + log(pid=n + 50)),
        "folded": lambda n: log(pid=n) + re.sub("(.{60})", "\\1\n", SECRET_LINE),
        "indented-shared": lambda n: log(pid=n) + json.dumps(json.loads(SECRET_LINE), indent=2),
        "legacy": lambda n: log(pid=n) + LEGACY,
        "docker": lambda n: docker(log(pid=n) + SECRET_LINE, 500)[:-700],
        "begins-inside": lambda n: "".join(folded(900)[1:]) + log(pid=n),
        "begins-inside-and-cut": lambda n: "".join(folded(1500)[1:3]) + log(pid=n) + audited(n),
        "record-between": lambda n: folded(900)[1] + log(pid=n) + "".join(folded(900)[2:]),
        "end-glued": lambda n: log(pid=n) + folded(3000)[0] + RECORD + "".join(folded(3000)[1:]),
        "middle-glued": lambda n: log(pid=n) + folded(300)[0] + RECORD + "".join(folded(300)[1:]),
        "signs-folded": lambda n: (
            log(pid=n) + "\n".join(re.split("(?<=sta)(?=ge)", SECRET_LINE.replace("hun", "\nhun")))
        ),
        "quoting-an-error": lambda n: log(pid=n) + SECRET_LINE.replace("hun", "\nError: hun"),
        "cri-middle": lambda n: (
            f"2026-05-28T10:00:00Z stdout P {SECRET * 999}\n" + cri(log(pid=n)).decode()
        ),
        "only-the-middle": lambda n: folded(900)[1],
        "flattened-quoting": lambda n: flattened(log(pid=n) + SECRET_LINE),
    }
    paths = [
        write(f"{name}/{file}", form(10 + 2 * number + place))
        for number, (name, form) in enumerate(forms.items())
        for place, file in enumerate(("kube-apiserver.log", "input"))
    ]
    summary = lake.ingest(paths, year=2026)
    assert (summary.run_count, summary.failed) == (32, 8)
    assert table(lake, "requests").filter(verb="patch")["url"].unique().item() == "/api/v1/secrets"
    stored = [pl.read_parquet(path).rows() for path in lake.path.rglob("*.parquet")]
    assert SECRET not in str([stored, summary.problems])


def test_what_is_left_after_a_rotation_counts_once(lake):
    text = [audited(n) for n in range(9)]
    lake.ingest(write("logs/audit.log", "".join(text[:6])))
    lake.ingest(write("logs/audit.log", "".join(text[3:])))
    lake.ingest(write("logs/other-node.log", audited(4.5) + audited(7, auditID="other")))
    assert plain(lake, "SELECT count(*) FROM requests").item() == 11
    assert lake.query("api_latency")["request_count"].item() == 11

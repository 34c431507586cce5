"""Starts that fail, and ends that the server itself does not log."""

import json
import os
from datetime import datetime

import pytest

from logs import CLASSES, SERVING, START, boot, day, log, write
from stores import apart, each_ingested, fleet, ingested, plain, rows, table
from wrapping import WRAPPERS, each_line

HOST = "external host was not specified, using 192.0.2.1"
GAVE_UP = 'E "command failed" err="open /pki/sa.key: no such file or directory"'
REFUSED = 'Error: invalid argument "A=true" for "--feature-gates" flag: unrecognized feature gate'
STOPPED = (9, "Stopped listening on [::]:6443")


def runs(lake, columns="start_kind, end_kind, end_cause"):
    return plain(lake, f"SELECT {columns} FROM runs ORDER BY started_at, event_count DESC").rows()


def ends(texts):
    return [[end for (end,) in runs(own, "end_kind")] for own in each_ingested(apart(texts))]


def journal(program, text):
    return each_line(lambda line, t: f"{t:%b %d %H:%M:%S} n1 {program}: {line}")(text)


def said(seconds, program, text):
    return f"{day(0, seconds):%b %d %H:%M:%S} n1 {program}: {text}\n"


FAILED = ("unknown", "fatal", "bad_config")


@pytest.mark.parametrize(
    "start",
    [
        [(0, HOST), (0.3, GAVE_UP)],
        [(0, 'FLAG: --v="2"'), (0.1, "W an early warning"), (0.2, HOST), (0.3, GAVE_UP)],
        [(0, GAVE_UP)],
    ],
    ids=["host", "flags", "alone"],
)
def test_crash_loop_before_the_version_line(start):
    loop = "".join(log(*start, version=None, start=day(0, n)) for n in range(3))
    lake = ingested(loop + boot(1, (2, CLASSES), start=day(0, 3)))
    assert runs(lake) == [FAILED] * 3 + [("bootstrap", "unknown", None)]
    assert runs(lake, "event_count")[:3] == [(len(start),)] * 3
    assert table(lake, "clusters")["failed_start_count"].item() == 3


def test_what_a_dying_process_still_logs_is_its_own():
    dying = (
        (2, 'F PostStartHook "a" failed: x'),
        (2.01, 'F PostStartHook "b" failed: x'),
        (2.02, "E y"),
    )
    assert runs(ingested(boot(1, *dying))) == [("bootstrap", "fatal", "hook_failed")]


def test_refused_flag_after_a_healthy_run_is_another_run_each_time():
    usage = f"{REFUSED}\nUsage:\n  kube-apiserver [flags]\n"
    lake = ingested(boot(1, STOPPED) + usage * 2)
    assert runs(lake) == [("bootstrap", "shutdown", None), FAILED, FAILED]


def test_log_of_last_words_alone_has_its_wrappers_time():
    """Each is a second later than the one before."""
    lake = fleet(
        {
            "cri": f"2026-05-28T12:00:01.5+02:00 stderr F {REFUSED}\n",
            "timestamps": f"2026-05-28T10:00:02.500000000Z {REFUSED}\n",
            "compose": f"api-1  | 2026-05-28T10:00:03.500000000Z {REFUSED}\n",
            "docker": json.dumps(
                {"log": REFUSED + "\n", "stream": "stderr", "time": "2026-05-28T10:00:04.5Z"}
            ),
            "shipper": json.dumps({"timestamp": 1779962405500, "message": REFUSED}),
        },
        year=None,
    )
    assert runs(lake, "started_at, end_cause, end_detail") == [
        (day(0, second + 0.5), "bad_config", REFUSED) for second in range(1, 6)
    ]
    before = rows(lake)
    lake.reparse()
    assert rows(lake) == before
    for run_id in table(lake, "runs")["run_id"]:
        assert "".join(lake.cat(run_id)) == REFUSED + "\n"


def test_same_last_words_in_each_build_are_a_finding(lake):
    for night in range(10):
        folder, start = f"logs/e2e/{night}", int(day(night).timestamp())
        write(f"{folder}/started.json", json.dumps({"timestamp": start}))
        write(f"{folder}/finished.json", json.dumps({"timestamp": start + 60, "passed": True}))
        for host in "ab":  # each collects the whole cluster
            text = boot(1, start=day(night)) if night < 7 else REFUSED
            write(f"{folder}/{host}/kube-apiserver-a/kube-apiserver.txt", text)
        if night >= 7:
            assert lake.ingest("logs").problems == []
    assert runs(lake)[7:] == [FAILED] * 3
    (finding,) = lake.check(until=day(9, 3600)).findings.to_dicts()
    assert (finding["finding"], finding["since"]) == ("fatal", day(7).date())
    assert finding["why"] == "bad_config (shown, in 3 of 3 clusters)"
    assert "unrecognized feature gate" in finding["evidence"]
    assert "unrecognized feature gate" in lake.report(until=day(9, 3600))


@pytest.mark.parametrize(
    "text", ["Error: No such container: kube-apiserver", "error: error loading config file: denied"]
)
def test_error_of_the_collector_is_no_failed_start(lake, text):
    assert lake.ingest(write("kube-apiserver.log", text)).added == 0


def test_last_words_with_no_header():
    expected = {
        log(version="v1.13.2") + "error: bind: address already in use": ["fatal"],
        log(version="v1.13.2") + "error: unexpected EOF": ["unknown"],
        boot(1, version="v1.13.2") + "error: it went away": ["unknown"],
        log() + 'time="2026-05-28T10:00:01Z" level=fatal msg="apiserver panic: x"': ["fatal"],
        boot(1) + 'time="2026-05-28T10:00:09Z" level=fatal msg="context canceled"': ["shutdown"],
    }
    assert ends(expected) == list(expected.values())


def test_what_systemd_says_of_the_end():
    def text(program, unit, how):
        first = journal(f"{program}[8]", boot(1, pid=8))
        second = journal(f"{program}[9]", log((1, SERVING), pid=9, start=day(0, 6)))
        words = f"{unit}.service: Main process exited, code={how}"
        return first + said(5, "systemd[1]", words) + second

    kubelite = "microk8s.daemon-kubelite"
    expected = {
        text(kubelite, f"snap.{kubelite}", "killed, status=9/KILL"): "fatal",
        text("hyperkube", "kube-apiserver", "exited, status=255/EXCEPTION"): "fatal",
        text("k3s", "k3s", "killed, status=15/TERM"): "shutdown",
        text("kube-apiserver", "apiserver-lb", "exited, status=1/FAILURE"): "unknown",
        text("kube-apiserver", "etcd", "killed, status=9/KILL"): "unknown",
    }
    assert ends(expected) == [[end, "unknown"] for end in expected.values()]


def test_journal_of_an_upgrade_that_fails():
    def ended(seconds, how):
        return said(
            seconds, "systemd[1]", f"kube-apiserver.service: Main process exited, code={how}"
        )

    text = "-- Logs begin at Fri 2021-05-28 09:00:00 UTC. --\n"
    text += journal("kube-apiserver[8]", boot(1, STOPPED, pid=8)) + ended(
        9, "exited, status=0/SUCCESS"
    )
    text += ended(10, "exited, status=203/EXEC")  # of a process that never ran
    for pid in (20, 30):
        text += said(pid, f"kube-apiserver[{pid}]", REFUSED) + ended(
            pid, "exited, status=1/FAILURE"
        )
        text += said(pid, "kubectl[5]", "Error: unknown flag: --x")
    assert runs(ingested(text), "started_at, end_kind") == [
        (day(0, seconds).replace(year=2021), end)
        for seconds, end in ((0, "shutdown"), (20, "fatal"), (30, "fatal"))
    ]


def test_same_pid_in_the_next_boot_of_a_json_journal():
    def of_boot(name, text):
        return WRAPPERS["journal-json"](text).replace('"_PID"', f'"_BOOT_ID": "{name}", "_PID"')

    tail = log((1, SERVING), version=None, pid=812, start=day(0, 90))
    lake = ingested(of_boot("a", boot(1, pid=812)) + of_boot("b", tail))
    assert runs(lake, "start_kind") == [("bootstrap",), ("fragment",)]


def test_with_no_time_at_all_the_files_will_do(lake):
    os.utime(write("kube-apiserver.log", REFUSED), (1e9, 1.7e9))
    assert lake.ingest("kube-apiserver.log").year_from_mtime == 1
    assert table(lake, "runs")["started_at"].item() == datetime(2023, 11, 14, 22, 13, 20)


@pytest.mark.parametrize("caller", ["controllermanager.go:168", "server.go:416"])
def test_version_line_of_an_embedded_component(caller):
    def process(start):
        embedded = log((4, "W a notice"), (4, "Version: v1.30.3"), version=None, start=start)
        return boot(1, start=start) + embedded.replace("demo.go:1", caller)

    assert runs(ingested(process(START) + process(day(0, 60))), "event_count") == [(7,), (7,)]


def test_launcher_that_waits_does_not_lengthen_the_start():
    launcher = log((0, "Waiting for the lock"), (70, "Launching sub-process"), version=None)
    lake = ingested(launcher + boot(2, pid=17, start=day(0, 70.1)))
    assert table(lake, "milestones").filter(milestone="serving")["elapsed_s"].item() == 2
    assert runs(lake, "event_count") == [(7,)]


def test_failure_after_a_shutdown_is_another_runs_if_only_a_start_can_have_it():
    too_slow = 'E "command failed" err="context deadline exceeded"'
    expected = {
        log((300, GAVE_UP), version=None): ["shutdown", "fatal"],
        "Error: --etcd-servers must be specified": ["shutdown", "fatal"],
        log((70, too_slow), version=None): ["fatal"],
    }
    assert ends(boot(1, STOPPED) + later for later in expected) == list(expected.values())


def test_k3s_that_fails_before_its_server_logs(lake):
    def k3s(seconds, level, message):
        return f'time="{day(0, seconds):%Y-%m-%dT%H:%M:%S}Z" level={level} msg="{message}"\n'

    def starting(seconds):
        return k3s(seconds, "info", "Starting k3s v1.30.3+k3s1 (f6466040)")

    failure = starting(40) + REFUSED + "\n" + k3s(41, "fatal", "apiserver exited")
    write("logs/a.txt", starting(-1) + boot(1) + failure + starting(60))
    lake.ingest("logs", year=2026)
    assert runs(lake, "started_at, end_kind") == [(START, "unknown"), (day(0, 41), "fatal")]


def test_failed_start_keeps_its_id_when_the_log_grows(lake):
    lake.ingest(write("a.log", REFUSED + "\n"))
    assert lake.ingest(write("a.log", REFUSED + "\n" + boot(1))).added == 1
    assert table(lake, "runs").height == 2

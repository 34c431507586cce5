"""A prefix says whose line it is, whichever tool has written it."""

import json

import pytest

from control_plane import zap
from logs import (
    CLASSES,
    SERVING,
    allocated,
    another,
    day,
    lines,
    log,
    recording,
    request,
    sample,
    write,
)
from stores import (
    clean,
    content,
    each_ingested,
    fleet,
    ingested,
    misread,
    plain,
    share_of,
    sizes,
    table,
)
from wrapping import each_line, iso, timed

RECONCILER = "Using reconciler: lease"
SERVERS = [
    log(
        *((0.5, RECONCILER), (2, SERVING), (3, CLASSES), (4 + n, allocated(f"a/s{n}"))),
        *((6, request(600 + n)), (7, "W first line\n\tsecond line")),
        start=day(0, n / 4),
        host=f"192.0.2.{n}",
    )
    for n in (1, 2)
]
SCHEDULER = log((1, '"Starting Kubernetes Scheduler" version="v1.30.3"'), version=None)
PROXY = log((1, '"Using iptables Proxier"'), (5, "E Failed to sync"), version=None)


def quoted(line):
    return json.dumps(line)


# Each is a function of a line, its time, the number of its node, and its program.
FORMS = {
    "compose": lambda line, t, n, name: f"{f'{name}-{n}':<18} | {line}",
    "compose-times": lambda line, t, n, name: f"{name}_{n}  | {iso(t)} {line}",
    "swarm": lambda line, t, n, name: f"k8s_{name}.{n}.x8k2@node{n}    | {line}",
    "stern": lambda line, t, n, name: f"kube-system {name}-cp{n} {name} {iso(t)} {line}",
    "kail": lambda line, t, n, name: f"kube-system/{name}-cp{n}[{name}]: {line}",
    "talos-ipv6": lambda line, t, n, name: (
        f"fd00::{n}{sum(name.encode()):x}: {iso(t)} stderr F {line}"
    ),
    "pdsh-docker": lambda line, t, n, name: (
        f"{name}{n}: " + json.dumps({"log": line + "\n", "stream": "stderr", "time": iso(t)})
    ),
    "rfc-5424": lambda line, t, n, name: (
        f"<{11 + 3 * (line[0] != 'W')}>1 {iso(t)} cp{n} {name} 7 - - {line}"
    ),
    "tail-f": lambda line, t, n, name: f"==> cp{n}/{name}.log <==\n{line}",
    "vector": lambda line, t, n, name: json.dumps({"file": f"/{n}/{name}/0.log", "message": line}),
    "grep": lambda line, t, n, name: f"node{n}/{name}.log:{t.second + 1}:{line}",
    "index": lambda line, t, n, name: f"[{n + sum(name.encode())}] {line}",
    "actions": lambda line, t, n, name: f"e2e (v1.30)\tShow {name} {n}\t{iso(t)} {line}",
    "aws": lambda line, t, n, name: f"{t:%Y-%m-%dT%H:%M:%S.%f}+00:00 {name}-{n}f3e {line}",
    "logcli": lambda line, t, n, name: (
        f"{t:%Y-%m-%dT%H:%M:%S}Z " + f'{{level="{line[0]}", src="{name} {n}"}}'.ljust(44) + line
    ),
    "k0s-journal": lambda line, t, n, name: (
        f"{t:%b %d %H:%M:%S} cp{n} k0s[77]: "
        f'time="{t:%Y-%m-%d %H:%M:%S}" level=info msg={quoted(line)} component={name} stream=stderr'
    ),
    "after": lambda line, t, n, name: f"INFO[{t.second:04}] {line}  component={name} node=cp{n}",
    "fluent-bit-file": lambda line, t, n, name: (
        f"kube.{n}: [{t.timestamp()}, "
        + json.dumps({"log": line, "kubernetes": {"container_name": name}})
        + "]"
    ),
    "stern-json": lambda line, t, n, name: json.dumps(
        {"message": line, "podName": f"{name}-{n}", "containerName": name}
    ),
    "filebeat": lambda line, t, n, name: json.dumps(
        {"log": {"offset": t.microsecond}, "message": line, "host": {"name": f"{name}{n}"}}
    ),
}


def interleaved(form, logs):
    own = [(t, form(line, t, n, name)) for n, name, text in logs for line, t in timed(text)]
    return [line + "\n" for _, line in sorted(own, key=lambda pair: pair[0])]


def others(number):
    return [
        (1, "kube-scheduler", another(SCHEDULER, number)),
        (1, "etcd", zap(1 + number / 1000, "ready")),
        (1, "proxy", PROXY),
    ]


def assert_each_server_is_read_as_if_alone(forms, others=lambda number: [], order=list):
    """Returns what came of each form. Its logs are no copies of another form's."""
    files, alone = [], {}
    for number, form in enumerate(forms):
        servers = [another(text, number) for text in SERVERS]
        alone |= {f"{form}/{n}.log": text for n, text in enumerate(servers)}
        logs = [(n, "kube-apiserver", text) for n, text in enumerate(servers, 1)]
        files.append("".join(order(interleaved(FORMS[form], logs + others(number)))))
    found, lake = dict(zip(forms, each_ingested(files), strict=True)), fleet(alone)
    for form, own in found.items():
        assert content(own) == content(share_of(lake, lake.path.parent / "logs" / form)), form
        assert sizes(own) == [9, 9]
    return found


def test_each_owner_has_a_log_of_its_own():
    for form, own in assert_each_server_is_read_as_if_alone(FORMS, others).items():
        assert sorted(table(own, "component_logs")["component"]) == ["etcd", "kube-scheduler"], form


def test_newest_first():
    assert_each_server_is_read_as_if_alone(["logcli", "aws", "compose"], order=reversed)


def test_margin_with_no_name_leaves_one_log():
    forms = {
        "cat-E": lambda line, t: f"{line}$",
        "box": lambda line, t: f"| {line} |",
        "word": lambda line, t: f"{line} apiserver",
        "uptime": lambda line, t: f"[{t.minute * 60 + t.second:5}.{t.microsecond:06}] {line}",
        "level": lambda line, t: (
            f"{t:%a %b %d %H:%M:%S} {'WARN' if line[0] == 'W' else 'INFO'} - {line}"
        ),
        "own-levels": lambda line, t: f"{'minor' if line[0] in 'WE' else 'routine'}: {line}",
    }
    assert misread({name: each_line(form) for name, form in forms.items()}, sample(2)) == []


def test_plain_log_in_reverse():
    assert content(ingested("\n".join(reversed(sample(2).splitlines())))) == clean("lines")


@pytest.mark.parametrize("delay_s", [0.1, 1, 2.5])
def test_servers_that_cannot_be_told_apart_are_refused(lake, delay_s):
    later = log(*((0.5, RECONCILER), (2, SERVING), (3, CLASSES)), start=day(0, 0.25 + delay_s))
    mixed = interleaved(lambda line, *_: line, [(1, "", SERVERS[0]), (2, "", later)])
    summary = lake.ingest(write("a.log", "".join(mixed)))
    assert summary.added == 0 and "several API servers" in summary.failures[0].reason


def test_pids_tell_servers_apart():
    logs = [(1, "", SERVERS[0]), (2, "", SERVERS[1].replace("      1 demo", "     22 demo"))]
    lake = ingested("".join(interleaved(lambda line, *_: line, logs)))
    assert sizes(lake) == [9, 9]
    services = plain(
        lake, "SELECT host, service FROM allocations JOIN runs USING (run_id) ORDER BY 1"
    )
    assert services.rows() == [("192.0.2.1", "s1"), ("192.0.2.2", "s2")]


def test_json_record_among_a_shippers_keys():
    own = {"stream": "stderr", "kubernetes": {"pod_name": "a"}}
    shapes = {
        "merged": lambda record: json.dumps(record | own | {"region": "eu"}),
        "sorted": lambda record: json.dumps(record | own, sort_keys=True),
        "nested": lambda record: json.dumps({"parsed": record} | own | {"region": "eu"}),
    }

    def shipped(shape):
        return lambda text: "".join(shape(json.loads(line)) + "\n" for line in lines(text))

    def read(lake):
        return table(lake, "events")["run_id", "ts", "kind", "subject", "attrs"].to_dicts()

    text = "".join(line for line in lines(recording("v1.30.3-json")) if line.startswith('{"ts'))
    assert misread({name: shipped(each) for name, each in shapes.items()}, text, read) == []


def test_pids_tell_the_controllers_from_the_server():
    logs = [(1, "", SERVERS[0]), (1, "", SCHEDULER.replace("      1 demo", "     22 demo"))]
    lake = ingested("".join(interleaved(lambda line, *_: line, logs)))
    assert (sizes(lake), table(lake, "component_logs").height) == ([9], 1)


def test_margin_after_the_lines_of_a_fragment():
    text = log(
        *((n, "x") for n in range(20)),
        (20, request(600)),
        *((n, "y") for n in range(21, 40)),
        version=None,
    )
    assert content(ingested(text.replace("\n", " | cp1\n"))) == content(ingested(text))

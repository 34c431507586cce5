"""Logs for tests: where the real ones are, and how to make up small ones."""

import re
from datetime import datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data" / "samples"
DATA = ROOT / "tests" / "data"
START = datetime(2026, 5, 28, 10)
HEADER = re.compile(r"[IWEF]\d{4} \d\d:\d\d:\d\d\.\d{6} ")
SERVING = "Serving securely on [::]:6443"
CREATED = "created PriorityClass system-node-critical with value 1"
CLASSES = "all system priority classes are created successfully or already exist."


def sample(number):
    return next(SAMPLES.glob(f"{number:03}_*")).read_text()


def recording(name):
    return (DATA / "recorded" / name / "kube-apiserver.log").read_text()


def flattened(text):
    return " ".join(text.split())


def another(text, number):
    """The log of another run. Its id has its pid or, in JSON, its first times."""

    def header(found):
        return f"{found[1]}{int(found[2]) + 100 * number:{len(found[2])}} "

    text = re.sub(rf"({HEADER.pattern})( *\d+) ", header, text)
    return re.sub(r'(?<=^\{"ts":)\d+', lambda ms: str(int(ms[0]) + number), text, flags=re.M)


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def allocated(service, ip="10.96.0.1"):
    return f'"allocated clusterIPs" service="{service}" clusterIPs={{"IPv4":"{ip}"}}'


def group(name):
    return f"Adding GroupVersion {name} v1 to ResourceManager"


def endpoints(*addresses):
    return f'W Resetting endpoints for master service "kubernetes" to [{" ".join(addresses)}]'


def webhook(name, why, how="open", host="hook.shop.svc"):
    return (
        f'W Failed calling webhook, failing {how} {name}: failed calling webhook "{name}": '
        f'failed to call webhook: Post "https://{host}:443/x?timeout=10s": {why}'
    )


def request(ms, resource="pods", verb="GET", agent="kubectl/v1", name="Get", step="Read"):
    """A trace of one step, as a function of the time at which it ends."""
    fields = (
        f"accept:*/*,audit-id:a{ms},client:::1,protocol:HTTP/2.0,resource:{resource},"
        f"scope:resource,url:/api/v1/{resource},user-agent:{agent},verb:{verb}"
    )
    return trace(ms, name, fields, step)


def trace(ms, name, fields, step, step_ms=None):
    def text(end):
        start = end - timedelta(milliseconds=ms)
        return (
            f'Trace[7]: "{name}" {fields} ({start:%d-%b-%Y %H:%M:%S.%f}'[:-3]
            + f") (total time: {ms}ms):\n"
            + f'Trace[7]: ---"{step}" {step_ms or ms}ms ({end:%H:%M:%S.%f}'[:-3]
            + f")\nTrace[7]: [{ms}ms] [{ms}ms] END"
        )

    return text


def log(*records, start=START, version="v1.30.3", host="192.0.2.1", pid=1):
    """Records are (seconds, message); a message may start with `W `, `E ` or `F `."""
    opening = [
        (0, f"external host was not specified, using {host}"),
        (0, f"Version: {version}"),
        (0, '"Golang settings" GOGC=""'),
    ]
    lines = []
    for seconds, message in [*(opening if version else []), *records]:
        moment = start + timedelta(seconds=seconds)
        message = message(moment) if callable(message) else message
        letter, message = (
            (message[0], message[2:]) if re.match("[WEF] ", message) else ("I", message)
        )
        lines.append(f"{letter}{moment:%m%d %H:%M:%S.%f} {pid:7} demo.go:1] {message}\n")
    return "".join(lines)


def day(number, seconds=0):
    return START + timedelta(days=number, seconds=seconds)


def boot(serving, *more, **options):
    """The log of a server that bootstraps a cluster."""
    return log((serving, SERVING), (serving, CREATED), *more, **options)


def head(text, lines):
    return "".join(text.splitlines(keepends=True)[:lines])


def lines(text):
    return text.splitlines(keepends=True)


SCHEDULER = log((0, "Version: v1.28.13"), (1, "Serving securely on 127.0.0.1:10259"), version=None)


TEXTS = {
    "lines": sample(2),
    "flat": sample(4),
    "restart": recording("v1.30.3-restart"),
    "old": recording("v1.18.8-default"),
    "panic": recording("v1.18.8-etcd-down"),
    "json": recording("v1.20.3-json"),
    "verbose": recording("v1.34.3-v2"),
}

"""The manual's example of a new kind of log works, with no other change."""

import re

from logs import ROOT, START, boot, write
from stores import table

(EXAMPLE,) = re.findall(
    r"(?s)## Add a kind of log.*?```python\n(.*?)```", (ROOT / "docs/extending.md").read_text()
)


def line(second, message):
    return f'time="2026-05-28T12:00:0{second}+02:00" level=info msg="{message}"\n'


def assert_read(lake):
    assert table(lake, "component_logs")["component", "version", "end_kind"].rows() == [
        ("kube-vip", "v0.8.0", "fatal")
    ]
    assert table(lake, "component_events")["ts", "kind", "duration_ms"].rows() == [
        (START.replace(second=3), "version", None),
        (START.replace(second=5), "leading", 1500),
        (None, "panic", None),
    ]
    assert ("vip", 5) in table(lake, "milestones")["milestone", "elapsed_s"].rows()


def test_example_of_the_manual(release, lake):
    assert len(EXAMPLE.splitlines()) < 40
    release.append("components/kube_vip.py", EXAMPLE)
    release.replace(
        "components/__init__.py",
        "\nMILESTONE_FAMILIES =",
        "from bootlake.components.kube_vip import KubeVip\n"
        "COMPONENTS += (KubeVip(),)\nMILESTONE_FAMILIES =",
    )
    store, text = ("--store", lake.path), line(3, "Starting kube-vip.io [v0.8.0]")
    write("logs/kube-apiserver.log", boot(2))
    write("logs/other.txt", text)
    release.run("ingest", "logs", "--year", 2026, *store)
    text += line(5, "Node [a] is assuming leadership after 1.5s") + "panic: x\n"
    write("logs/other.txt", text)
    release.run("ingest", "logs", "--year", 2026, *store)
    assert_read(lake)
    release.run("store", "reparse", *store)
    assert_read(lake)
    release.run("store", "prune", "--run", table(lake, "component_logs")["log_id"].item(), *store)
    assert table(lake, "milestones")["milestone"].to_list() == ["serving"]
    release.run("store", "verify", *store)

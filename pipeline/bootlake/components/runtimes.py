"""The logs of containerd and CRI-O, whose lines are logrus' `time="..." level=info msg="..."`."""

import re

import polars as pl

from bootlake.components.messages import QUOTED, attributes, unquoted
from bootlake.components.neighbour import NodeLog
from bootlake.components.rules import PANIC, Rule

_IMAGE, _ID = r'"([^"]+)"', r'"(\w+)"'
_SANDBOX = r"RunPodSandbox for .*?[Nn]ame: ?\"?([\w.-]+)"
_METADATA = "&PodSandboxMetadata{Name:b,Uid:u,Namespace:a,Attempt:0,}"

CONTAINERD_RULES = (
    Rule(
        "version",
        "A process starts.",
        ("^starting containerd",),
        pattern="^starting containerd$",
        samples={"starting containerd": None},
        is_marker=True,
    ),
    Rule(
        "pull",
        "A pull begins, returns, or has failed. The subject is the image.",
        ('^PullImage "',),
        pattern=_IMAGE,
        samples={'PullImage "web:1"': "web:1", 'PullImage "web:1" failed': "web:1"},
    ),
    Rule(
        "pulled",
        "A pull has succeeded, with the image's size. From 1.7.",
        ('^Pulled image "',),
        pattern=_IMAGE,
        duration=r" in (\S+)$",
        samples={'Pulled image "web:1" with image id "i", size "33" in 1.3s': "web:1"},
    ),
    Rule(
        "pull_stopped",
        "A pull is over, with the bytes that it fetched. The subject is the image's full name.",
        ("^stop pulling image ",),
        pattern=r"image (\S+): ",
        samples={"stop pulling image a.io/web:1: active requests=0, bytes read=3": "a.io/web:1"},
    ),
    Rule(
        "sandbox",
        "A pod's sandbox is asked for, is there, or has failed. The subject is the pod's name.",
        ("^RunPodSandbox for ",),
        pattern=_SANDBOX,
        samples={f'RunPodSandbox for {_METADATA} returns sandbox id "5a"': "b"},
    ),
    Rule(
        "container_created",
        "A container is asked for, or is there. The subject is its sandbox.",
        ("^CreateContainer within sandbox ",),
        pattern=_ID,
        samples={'CreateContainer within sandbox "5a" for container x': "5a"},
    ),
    Rule(
        "container_started",
        "A container runs. The subject is its id.",
        ("^StartContainer for ",),
        pattern=f"{_ID} returns successfully",
        samples={'StartContainer for "c1" returns successfully': "c1"},
    ),
    PANIC,
)

CRI_O_RULES = (
    Rule(
        "version",
        "A process starts.",
        ("^Starting CRI-O",),
        pattern=r"version: ([^\s,]+)",
        samples={"Starting CRI-O, version: 1.30.1, git: unknown(clean)": "1.30.1"},
        is_marker=True,
    ),
    Rule(
        "pull",
        "A pull begins. The subject is the image.",
        ("^Pulling image: ",),
        pattern=r"image: (\S+)",
        samples={"Pulling image: web:1": "web:1"},
    ),
    Rule(
        "pulled",
        "A pull has succeeded. The subject can be a digest; the pair `id` ties it to its start.",
        ("^Pulled image: ",),
        pattern=r"image: (\S+)",
        samples={"Pulled image: web@sha256:5a": "web@sha256:5a"},
    ),
    PANIC,
)


class _Runtime(NodeLog):
    line = r'^time="(?<time>[^"]+)" level=(?<level>\w+) msg=(?<message>.*)'

    def with_fields(self, records: pl.DataFrame) -> pl.DataFrame:
        """`message` becomes the unquoted `msg`, and `attrs` the pairs that follow it."""
        message = pl.when(pl.col("format") != "bare").then("message")
        quoted = records.select(message.str.replace(r'^([^" ]+)', '"$1"')).to_series()
        text = unquoted(quoted.str.extract(f"^{QUOTED}", 0))
        return records.with_columns(
            message=pl.coalesce(text, pl.col("message").str.strip_prefix('"')),
            attrs=attributes(quoted),
        )


class Containerd(_Runtime):
    name, rules = "containerd", CONTAINERD_RULES
    program_names = re.compile(r"(?:^|[_.-])containerd(?:[._]|$)")
    more_markers = (
        b"returns image reference",
        b"RunPodSandbox for ",
        b"CreateContainer within sandbox",
    )

    def with_pairs(self, events: pl.DataFrame) -> pl.DataFrame:
        version = pl.when(pl.col("kind") == "version").then(pl.col("attrs").map.get("version"))
        return super().with_pairs(events.with_columns(subject=pl.coalesce("subject", version)))


class CriO(_Runtime):
    name, rules = "cri-o", CRI_O_RULES
    program_names = re.compile(r"(?:^|[_.-])cri-?o(?:[._]|$)")
    more_markers = (b"Running pod sandbox: ", b"Checking image status: ")

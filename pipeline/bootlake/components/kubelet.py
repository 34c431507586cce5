"""The kubelet's log. A container's spec, which holds its environment, is cut out of a message."""

import re

import polars as pl

from bootlake.components import clocks
from bootlake.components.neighbour import NodeLog
from bootlake.components.rules import PANIC, Rule

_POD = r' pod="([^"]+)"'
RULES = (
    Rule(
        "version",
        "A process starts.",
        ('^Kubelet version"', "^Version: "),
        pattern=r'(?:kubeletVersion="|^Version: )(v[0-9][^\s"]*)',
        samples={
            '"Kubelet version" kubeletVersion="v1.32.2"': "v1.32.2",
            "Version: v1.20.7": "v1.20.7",
        },
    ),
    Rule(
        "starting",
        "A remark on flags, printed before the version.",
        ("^FLAG: --", "^Flag --", "^feature gates: ", "^--pod-infra-container-image will not"),
        samples={'FLAG: --v="2"': None},
        in_preamble=True,
    ),
    Rule(
        "member_name",
        "It registers its node, which is the subject.",
        ("^Attempting to register node", "^Successfully registered node"),
        pattern=r'node(?:" node="| )([\w.-]+)',
        samples={
            '"Attempting to register node" node="a"': "a",
            "Successfully registered node a": "a",
        },
        is_marker=True,
    ),
    Rule(
        "node_ready",
        "The node has become ready. Below `--v=2`, this is logged only in the first 120 s.",
        (
            "^Fast updating node status as it just became",
            "^Recording event message for node",
            "^Recording NodeReady",
        ),
        pattern=r"just became ready|\bNodeReady\b",
        samples={
            '"Fast updating node status as it just became ready"': None,
            '"Recording event message for node" node="a" event="NodeReady"': None,
        },
    ),
    Rule(
        "pod_arrived",
        "It has been given pods, which `attrs` name.",
        ("^Topology Admit Handler", "^SyncLoop ADD", "^operationExecutor.VerifyControllerAttached"),
        samples={
            '"Topology Admit Handler" podNamespace="a" podName="b"': None,
            '"SyncLoop ADD" source="api" pods=["a/b"]': None,
        },
        is_marker=True,
    ),
    Rule(
        "pod_running",
        "All containers of a pod have been seen running. That does not make it ready.",
        ("^Observed pod startup duration",),
        pattern=_POD,
        samples={'"Observed pod startup duration" pod="a/b" podStartSLOduration=2.3': "a/b"},
        is_marker=True,
    ),
    Rule(
        "probe",
        "A probe has a result, or has failed. This takes `--v=1`. The subject is the pod.",
        ("^SyncLoop (probe)", '^Probe failed"'),
        pattern=_POD,
        samples={'"SyncLoop (probe)" probe="readiness" status="ready" pod="a/b"': "a/b"},
    ),
    Rule(
        "sync_failed",
        "A pod cannot go on, for want of an image or a network, or after a crash.",
        ("^Error syncing pod",),
        pattern=r'(?s)^(?:.* pod="|Error syncing pod \S+ \(")([^"(]+)',
        samples={
            '"Error syncing pod, skipping" err="network is not ready" pod="a/b"': "a/b",
            'Error syncing pod c2 ("b_a(c2)"), skipping: network is not ready': "b_a",
        },
        is_marker=True,
    ),
    Rule(
        "pull_failed",
        "An attempt to pull an image has failed. The subject is the image.",
        ("^PullImage ",),
        pattern=r'(?s)^(?:"PullImage from image service failed".* image|PullImage )=?"([^"]+)"',
        samples={
            '"PullImage from image service failed" err="429" image="web:1"': "web:1",
            'PullImage "web:1" from image service failed: 429': "web:1",
        },
    ),
    Rule(
        "mount_failed",
        "A volume could not be mounted, as happens in most starts. The subject is the pod's name.",
        ("MountVolume.SetUp failed", '^Operation for "'),
        pattern=r'(?s)MountVolume\.SetUp failed.*? pod \\?"([^"\\]+)',
        samples={'MountVolume.SetUp failed for volume "v" (UniqueName: "u") pod "b"': "b"},
    ),
    Rule(
        "event",
        "An Event, which takes `--v=3`. The subject is its reason.",
        ("^Event occurred",),
        pattern=r' reason="(\w+)"',
        samples={'"Event occurred" object="a/b" kind="Pod" reason="Pulled" message="x"': "Pulled"},
    ),
    PANIC,
)
_SAYS_ITS_ZONE = r'observedRunningTime="(\S+ \S+ [+-]\d{4})'


class Kubelet(NodeLog):
    name, rules = "kubelet", RULES
    program_names = re.compile(r"(?:^|[_.-])kubelet(?:[._]|$)")
    more_markers = (b"Kubelet version", b" kubelet_node_status.go:", b" pod_workers.go:")

    def with_printed_times(self, records: pl.DataFrame) -> pl.DataFrame:
        """The line for a pod's start has the time again, with its year and zone."""
        said = pl.when(pl.col("kind") == "pod_running").then("message").str.extract(_SAYS_ITS_ZONE)
        utc = clocks.parsed_us(said, "%Y-%m-%d %H:%M:%S%.f %z")
        local = clocks.parsed_us(said.str.head(-len(" +0000")), "%Y-%m-%d %H:%M:%S%.f")
        is_klog = pl.col("format") == "klog"
        return clocks.with_printed_times(records).with_columns(
            printed_at=pl.coalesce("printed_at", pl.when(is_klog).then(utc)),
            zone=pl.coalesce(pl.when(is_klog).then((local - utc) // 1_000_000), "zone"),
        )

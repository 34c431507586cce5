"""The logs of kube-controller-manager and kube-scheduler."""

import re
from collections.abc import Sequence

from bootlake.components.component import telling_parts
from bootlake.components.neighbour import LineLog
from bootlake.components.rules import PANIC, Rule

MANAGER, SCHEDULER = "kube-controller-manager", "kube-scheduler"
# The tail of a log has no start line, but any of these callers shows the manager too.
_MANAGERS_FILES = (
    *("garbagecollector.go", "resource_quota_monitor.go", "replica_set.go"),
    *("range_allocator.go", "attach_detach_controller.go"),
)
_HOLDS = r'(?:lease|lock)[ =":]+kube-system/{}(?:[^-\w]|$)'
_SERVES = r"Serving securely on \S+:{}\b"

# Each is searched for in a log's text, and in `caller] message`.
_SIGNATURES = {
    MANAGER: "|".join(
        [
            r'controllermanager\.go:\d+(?:\] |","msg":)"Starting"',
            _HOLDS.format(MANAGER),
            _SERVES.format(10257),
            *(name.replace(".", r"\.") + r':\d+[\]"]' for name in _MANAGERS_FILES),
        ]
    ),
    SCHEDULER: "|".join(
        [
            "Starting Kubernetes Scheduler",
            _HOLDS.format(SCHEDULER),
            _SERVES.format(10259),
            r'schedule_one\.go:\d+[\]"]',
            r'reflector\.go:\d+[\]"].{0,300}User \\*"system:kube-scheduler\\*" cannot',
        ]
    ),
}
# The kubelet's log names both pods and their ports, and must not be parsed for that.
_MARKERS = tuple(
    each.encode()
    for each in (
        *("controllermanager.go", *_MANAGERS_FILES),
        *("Starting Kubernetes Scheduler", "schedule_one.go", f"system:{SCHEDULER}"),
        *(f"{word} kube-system/{name}" for word in ("lease", "lock") for name in _SIGNATURES),
        *(
            f"securely on {host}:{port}"
            for host in ("127.0.0.1", "[::]")
            for port in (10257, 10259)
        ),
    )
)

_LEASE = r'(?:\.\.\.)?"?(?: lock="| )([\w.-]+/[\w.-]*\w)'

RULES = (
    Rule(
        "version",
        "A process starts.",
        ('^Starting" version=', "^Starting Kubernetes Scheduler", "^Version: "),
        pattern=r'(?:" version="|^Version: |Scheduler version )(v[0-9][^\s"]*)',
        samples={
            '"Starting" version="v1.30.3"': "v1.30.3",
            '"Starting Kubernetes Scheduler" version="v1.34.3"': "v1.34.3",
            "Version: v1.18.8": "v1.18.8",
        },
    ),
    Rule(
        "starting",
        "A remark on flags, certificates or credentials, printed before the version.",
        (
            *("^FLAG: --", "^Flag --", "^Generated self-signed cert", "^feature gates: "),
            *("^No authentication-kubeconfig", "^No authorization-kubeconfig"),
            *("^Neither --kubeconfig", "^Unable to get configmap/extension-apiserver"),
            *("^Error looking up in-cluster authentication", "^To require authentication"),
            "^Continuing without authentication",
        ),
        samples={'FLAG: --v="2"': None, "Generated self-signed cert in-memory": None},
        in_preamble=True,
    ),
    Rule(
        "lease_sought",
        "It asks to be the leader. The subject is the lease.",
        ("^attempting to acquire leader lease", "^Attempting to acquire leader lease"),
        pattern=f"leader lease ?{_LEASE}",
        samples={
            "attempting to acquire leader lease kube-system/b...": "kube-system/b",
            '"Attempting to acquire leader lease..." lock="a/b"': "a/b",
        },
    ),
    Rule(
        "lease_acquired",
        "It is the leader.",
        ("^successfully acquired lease", "^Successfully acquired lease"),
        pattern=f"acquired lease{_LEASE}",
        samples={
            "successfully acquired lease a/b": "a/b",
            '"Successfully acquired lease" lock="a/b"': "a/b",
        },
    ),
    Rule(
        "lease_error",
        "A request for the lease failed, as some do in every start.",
        ("^Failed to update l", "^error retrieving ", "^Error retrieving "),
        pattern="to update (?:lock|lease)|retrieving (?:resource|lease) lock",
        samples={
            "Failed to update lock optimitically: Put": None,
            "error retrieving resource lock a": None,
        },
    ),
    Rule(
        "renewal_failed",
        "The deadline to renew the lease has passed, or the process is being stopped.",
        ("^failed to renew lease", "^Failed to renew lease"),
        pattern=r'renew lease(?:"(?: err=".*")? lock="| )([\w.-]+/[\w.-]*\w)',
        samples={"failed to renew lease a/b: timed out waiting for the condition": "a/b"},
    ),
    Rule(
        "lease_lost",
        "It has lost the lease, and exits.",
        ("^leaderelection lost", "^Leaderelection lost"),
        samples={'"Leaderelection lost"': None, "leaderelection lost": None},
        ends_run="fatal",
    ),
    Rule(
        "controller_started",
        "The manager has started a controller.",
        ("^Started ",),
        pattern='^(?:"Started controller".* controller=|Started )"([^"]+)"',
        samples={'"Started controller" controller="ttl"': "ttl", 'Started "job"': "job"},
    ),
    Rule(
        "caches_synced",
        "A controller's caches are filled.",
        ("^Caches are synced",),
        pattern='synced(?: for |".* controller=")([^"]*[^" ])',
        samples={"Caches are synced for job": "job", '"Caches are synced" controller="TTL"': "TTL"},
    ),
    Rule(
        "serving",
        "It listens, for health checks and metrics.",
        ("^Serving securely on ",),
        pattern=r" on (\S+)",
        samples={"Serving securely on 127.0.0.1:10259": "127.0.0.1:10259"},
    ),
    Rule(
        "trace",
        "A slow operation. The subject is its name.",
        ("^Trace[",),
        pattern=r'^Trace\[[0-9]+\]: +"([^"]+)"',
        duration=r"\(total time: (\S+)\)",
        samples={'Trace[7]: "Reflector List" (total time: 9ms):': "Reflector List"},
    ),
    PANIC,
)

_SIGNATURE = re.compile("|".join(_SIGNATURES.values()).encode())
# These print the same messages, or quote them.
_LOOKALIKES = re.compile("cloud-controller|cluster-policy|kubelet|k3s|kubelite")


class Controllers(LineLog):
    name, rules, programs = "controllers", RULES, _SIGNATURES
    program_names = re.compile(r"kube[-_]?(?:controller[-_]?manager|scheduler)")
    more_markers = _MARKERS
    duration_keys = ("duration",)

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        if any(_LOOKALIKES.search(telling_parts(name)[-1]) for name in names):
            return False
        return super().recognises(text, names) and bool(_SIGNATURE.search(text))

    def program_named(self, name: str) -> str:
        return SCHEDULER if "scheduler" in name else MANAGER

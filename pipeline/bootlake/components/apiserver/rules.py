"""The rules that give a message its `kind` and `subject`, and say which are milestones."""

from dataclasses import dataclass
from typing import Literal

# Raise this when the same events would give other kinds, templates, milestones, traces or facts of
# runs. Commands that read an older store then tell users to run `store reparse`.
PARSER_VERSION = 2


@dataclass(frozen=True)
class Milestone:
    """A family of milestones. A run reaches one with its first event of a kind and subject."""

    family: str  # with no colon
    since_minor: int = 0  # the first minor version whose log can show it
    per_subject: bool = True  # each is named `<family>:<subject>`; else there is one, `<family>`
    after_serving: bool = False  # a subject first seen before the server listens is no milestone
    is_landmark: bool = True  # else it ends no phase, and `show` and `attention` do not miss it

    @property
    def prefix(self) -> str:
        return f"{self.family}:" if self.per_subject else self.family


@dataclass(frozen=True)
class Rule:
    """A message is of this kind when it holds one of the phrases and fits the pattern.

    Phrases are literal; `^` ties one to the start of the message, after any opening quote. The
    leftmost phrase decides. The pattern's first group, if any, is the subject.
    """

    kind: str
    meaning: str
    phrases: tuple[str, ...]
    samples: dict[str, str | None]  # messages, with their subjects
    pattern: str | None = None
    milestone: Milestone | None = None
    apiserver_only: bool = False  # no other program prints it, so it shows whose log this is
    in_preamble: bool = False  # it is printed before the version line
    ends_run: Literal["fatal", "shutdown"] | None = None
    only_in_old_start: bool = False  # else the same words are another program's
    is_noise: bool = False  # no complaint, even as a warning: it is normal, or a repetition
    is_failed_call: bool = False  # one failed call of an admission webhook
    subject_in_template: bool = False  # the subject is not masked: `hook-1` is not `hook-2`
    bare_severity: str = "info"  # on a line with no header


_WORD = "([!-~]+)"
# In k3s and MicroK8s these print a version line too, and only its caller tells it apart.
CONTROLLER_MANAGERS_CALLER = "controllermanager.go"

RULES = (
    Rule(
        "trace",
        "A slow operation. The subject is its name.",
        ("^Trace[",),
        pattern=r'^Trace\[[0-9]+\]: +"([^"/:]*[^"/: ])',
        samples={
            'Trace[7]: "Update" verb:PUT (28-May-2026 00:36:10.100) (total time: 900ms):': "Update",
            'Trace[7]: "Create /api/v1/namespaces/shop/pods" (started: ...': "Create",
            'Trace[7]: "GuaranteedUpdate etcd3: *core.Pod" (started: ...': "GuaranteedUpdate etcd3",
        },
    ),
    Rule(
        "version",
        "A process starts.",
        ("^Version: ",),
        pattern=r"^Version: (v[0-9]{1,3}\.[0-9]{1,4}\.[0-9]+[!-~]*)",
        samples={"Version: v1.28.13": "v1.28.13", "Version: v1.30.2+k3s1": "v1.30.2+k3s1"},
    ),
    Rule(
        "external_host",
        "The host that the server names itself by.",
        ("^external host was not specified",),
        pattern=f"using {_WORD}",
        samples={"external host was not specified, using 192.0.2.10": "192.0.2.10"},
        apiserver_only=True,
        in_preamble=True,
    ),
    Rule(
        "verbosity",
        "The value of `--v`.",
        ("^FLAG: --v=",),
        pattern='="([0-9]{1,9})"',
        samples={'FLAG: --v="2"': "2"},
        in_preamble=True,
    ),
    Rule(
        "advertise_address",
        "The value of `--advertise-address`.",
        ("^FLAG: --advertise-address=",),
        pattern='="(?:([0-9a-f.:]+)|[^"]*)"',
        samples={
            'FLAG: --advertise-address="192.0.2.10"': "192.0.2.10",
            'FLAG: --advertise-address="<nil>"': None,
        },
        in_preamble=True,
    ),
    Rule(
        "flag",
        "Any other flag, printed at `--v=1`.",
        ("^FLAG: --",),
        pattern="--([^=]+)=",
        samples={'FLAG: --secure-port="6443"': "secure-port"},
        in_preamble=True,
    ),
    Rule(
        "startup_notice",
        "A remark on flags or feature gates, printed before the version.",
        (
            "^Flag --",
            "^feature gates: ",
            "^Setting GA feature gate",
            "^Setting deprecated feature gate",
            "^No CIDR for service cluster IPs",
            "^Setting service IP to",
            "^calling componentGlobalsRegistry",
        ),
        samples={"Flag --insecure-port has been deprecated, This flag will be removed.": None},
        in_preamble=True,
        is_noise=True,
    ),
    Rule(
        "host_started",
        "k3s starts, or starts the server in its process.",
        ('msg="Starting k3s v', 'msg="Running kube-apiserver '),
        pattern="(Starting|Running) k",
        samples={'time="x" level=info msg="Starting k3s v1.28.8+k3s1 (952cd0c1)"': "Starting"},
        apiserver_only=True,
        in_preamble=True,
    ),
    Rule(
        "admission_loaded",
        "The admission chain is built.",
        ("admission controller(s) successfully",),
        pattern="^Loaded [0-9]+ ([a-z]+)",
        samples={"Loaded 2 mutating admission controller(s) successfully in order": "mutating"},
    ),
    Rule(
        "reconciler_chosen",
        "How the `kubernetes` Service's endpoints are kept.",
        ("^Using reconciler: ",),
        pattern=f": {_WORD}",
        samples={"Using reconciler: lease": "lease"},
        apiserver_only=True,
    ),
    Rule(
        "group_version_added",
        "An API group is served. The core group has no subject.",
        ("^Adding GroupVersion ",),
        pattern=f"^Adding GroupVersion +(?:{_WORD} +)?[!-~]+ to ResourceManager",
        samples={
            "Adding GroupVersion cilium.io v2 to ResourceManager": "cilium.io",
            "Adding GroupVersion  v1 to ResourceManager": None,
            "Adding GroupVersion v1 to ResourceManager": None,
        },
        # The built-in groups come before the server listens.
        milestone=Milestone("group", since_minor=27, after_serving=True),
    ),
    Rule(
        "api_skipped",
        "An API version with no resources. Every healthy start warns of these.",
        ("^Skipping API ",),
        pattern=f"^Skipping API {_WORD} because",
        samples={"Skipping API apps/v1beta2 because it has no resources.": "apps/v1beta2"},
        is_noise=True,
    ),
    Rule(
        "serving",
        "The server listens. It need not be ready.",
        ("^Serving securely on ",),
        pattern=f" on {_WORD}",
        samples={"Serving securely on [::]:6443": "[::]:6443"},
        milestone=Milestone("serving", per_subject=False),
    ),
    Rule(
        "caches_synced",
        "A controller's caches are filled.",
        ("^Caches are synced",),
        pattern='synced(?: for |" controller=")?([^" ]+)?',
        samples={
            "Caches are synced for autoregister controller": "autoregister",
            '"Caches are synced" controller="configmaps"': "configmaps",
            '"Caches are synced"': None,
        },
    ),
    Rule(
        "namespace_awaited",
        "A first start needs `kube-system` before it has made it. Harmless.",
        ('err="namespaces \\"kube-system\\" not found"', 'err: namespaces "kube-system" not found'),
        samples={
            '"Failed to ensure lease exists" err="namespaces \\"kube-system\\" not found"': None,
            'while syncing ConfigMap "a/b", err: namespaces "kube-system" not found': None,
        },
        is_noise=True,
    ),
    Rule(
        "priority_class_created",
        "A system priority class was missing, so the cluster is new.",
        ("^created PriorityClass ",),
        pattern=f"Class {_WORD} with",
        samples={"created PriorityClass system-node-critical with value 1": "system-node-critical"},
        apiserver_only=True,
    ),
    Rule(
        "priority_classes_ready",
        "The system priority classes exist.",
        ("^all system priority classes are",),
        samples={"all system priority classes are created successfully or already exist.": None},
        apiserver_only=True,
        milestone=Milestone("priority_classes", per_subject=False),
    ),
    Rule(
        "quota_evaluator_added",
        "The first write of a resource.",
        ("^quota admission added evaluator for: ",),
        pattern=r"for: (\{[^}]*\}|[!-~]+)",
        samples={"quota admission added evaluator for: jobs.batch": "jobs.batch"},
        apiserver_only=True,
        # These are many, and come with the others.
        milestone=Milestone("resource", is_landmark=False),
    ),
    Rule(
        "ip_allocated",
        "A Service got its addresses.",
        ('^allocated clusterIPs"',),
        pattern=' service="([^"]+)"',
        samples={
            '"allocated clusterIPs" service="shop/cart" clusterIPs=map[IPv4:10.0.0.1]': "shop/cart"
        },
        apiserver_only=True,
        milestone=Milestone("service", since_minor=23),
    ),
    Rule(
        "endpoints_reset",
        "The `kubernetes` Service's endpoints change. Normal, though a warning.",
        ("^Resetting endpoints for master service",),
        pattern=r" to (?:\[([^\]]+)\])?",
        samples={
            'Resetting endpoints for master service "kubernetes" to [192.0.2.1]': "192.0.2.1",
            'Resetting endpoints for master service "kubernetes" to []': None,
        },
        apiserver_only=True,
        is_noise=True,
    ),
    Rule(
        "webhook_failed_open",
        "A webhook call failed, and the request went on.",
        ("^Failed calling webhook, failing open ",),
        pattern="failing open ([^: ]+):",
        samples={"Failed calling webhook, failing open a.example: no route": "a.example"},
        is_failed_call=True,
        subject_in_template=True,
    ),
    Rule(
        "webhook_failed_closed",
        "A webhook call failed, and the request was refused.",
        ("^Failed calling webhook, failing closed ",),
        pattern="failing closed ([^: ]+):",
        samples={"Failed calling webhook, failing closed a.example: no route": "a.example"},
        is_failed_call=True,
        subject_in_template=True,
    ),
    Rule(
        "webhook_error",
        "The second line of a call that failed open. Do not count it as a call.",
        ('^failed calling webhook "', '^failed calling admission webhook "'),
        pattern='webhook "([^"]+)"',
        samples={
            'failed calling webhook "a.example": no route': "a.example",
            '"Unhandled Error" err="failed calling webhook \\"a.example\\": x"': "a.example",
        },
        is_noise=True,
        subject_in_template=True,
    ),
    Rule(
        "webhook_rejected",
        "A webhook denied a request.",
        ('^rejected by webhook "',),
        pattern='webhook "([^"]+)"',
        samples={'rejected by webhook "a.example": &errors.StatusError{}': "a.example"},
        subject_in_template=True,
    ),
    Rule(
        "aggregated_api_failed",
        "An aggregated API does not answer.",
        (
            " failed with: failing or missing response",
            " failed with: bad status",
            '^loading OpenAPI spec for "',
            '^Error updating APIService "',
        ),
        pattern='^(?:[^"]{0,30}")?([^" ]+)"? (?:failed )?with',
        samples={
            "v1.a.example failed with: failing or missing response from https://x": "v1.a.example",
            'loading OpenAPI spec for "v1.a.example" failed with: 503': "v1.a.example",
        },
    ),
    Rule(
        "openapi_aggregation",
        "The aggregator updates the OpenAPI document.",
        ("^OpenAPI AggregationController: ",),
        samples={"OpenAPI AggregationController: action for item x: Nothing": None},
        apiserver_only=True,
    ),
    Rule(
        "etcd_error",
        "etcd refused a call.",
        ("etcdserver: ",),
        pattern="etcdserver: ([a-z: ]*[a-z])",
        samples={"watch chan error: etcdserver: no leader": "no leader"},
    ),
    Rule(
        "etcd_client",
        "A JSON line of the etcd client.",
        ('^{"level":"',),
        pattern='(?:"msg":"([^"]+)"|$)',
        samples={'{"level":"warn","ts":"2026-05-28T00:36:01Z","msg":"retrying"}': "retrying"},
    ),
    Rule(
        "connection_failed",
        "gRPC could not connect, usually to etcd; or the server called the attempt off.",
        ("grpc: addrConn.createTransport failed",),
        pattern="(?:(canceled|use of closed network connection)|$)",
        samples={
            "[core] grpc: addrConn.createTransport failed to connect to {": None,
            "grpc: addrConn.createTransport failed: dial: operation was canceled": "canceled",
        },
    ),
    Rule(
        "no_old_endpoints",
        "A start finds no endpoints of an earlier process to remove. Harmless.",
        (
            "old endpoints from kubernetes service: StorageError: key not found",
            "old endpoints from kubernetes service: no ",
        ),
        samples={"Error removing old endpoints from kubernetes service: no API server IP": None},
        is_noise=True,
    ),
    Rule(
        "request_timeout",
        "A request ran out of time. One request prints several of these.",
        (
            "imeout or abort while handling",
            "ost-timeout activity",
            "^apiserver was unable to write a ",
        ),
        samples={'"Post-timeout activity" timeElapsed="3ms"': None},
    ),
    Rule(
        "http_error",
        "The HTTP server reports on a connection.",
        ("http: TLS handshake error", "http: superfluous", "http2: server"),
        samples={"2025/03/04 10:00:01 http: TLS handshake error from 192.0.2.7:4: EOF": None},
    ),
    Rule(
        "health_check_failed",
        "A health check fails, as it does during every start. Printed at `--v=2`.",
        (" check failed: ",),
        pattern="check failed: (readyz|healthz|livez)",
        samples={"etcd check failed: readyz\n[-]etcd failed: error": "readyz"},
    ),
    Rule(
        "panic_recovered",
        "A panic that the process may have survived.",
        ("^Observed a panic", "^apiserver panic'd", "panic serving "),
        samples={"Observed a panic: runtime error\ngoroutine 7 [running]:": None},
    ),
    Rule(
        "panic",
        "A panic that ended the process.",
        ("^panic: ", "^fatal error: "),
        samples={"panic: context deadline exceeded\n\ngoroutine 1 [running]:": None},
        ends_run="fatal",
        bare_severity="fatal",
    ),
    Rule(
        "collector_error",
        "kubectl, crictl, docker or podman could not fetch the log, or the rest of it.",
        (
            *("^Error: No such container", "^Error: no container with", "^error: container "),
            *("^error: a container name", "^error: the server ", "^error: You must be logged"),
            *("^error: unexpected EOF", "^error: http2: ", "^error: read tcp", "^error: stream "),
            *("^error: error from server", "^error: Internal error", '^error: Get "http'),
            *("^FATA[0000] rpc error", 'level=fatal msg="rpc error'),
        ),
        samples={"error: unexpected EOF": None, "Error: No such container: kube-apiserver": None},
    ),
    Rule(
        "command_failed",
        "The process gave up.",
        ('^command failed"', "^Error: ", "^Error creating leases: ", "^exec /"),
        samples={'"command failed" err="context deadline exceeded"': None},
        ends_run="fatal",
        bare_severity="error",
    ),
    Rule(
        "start_failed",
        "Up to 1.14, the process gave up. Of a later server, or one that listens, it is `other`.",
        ("^error: ",),
        samples={"error: failed to create listener: bind: address already in use": None},
        ends_run="fatal",
        bare_severity="error",
        only_in_old_start=True,
    ),
    Rule(
        "host_stopped",
        "k3s was told to stop, and calls that fatal.",
        (
            'level=fatal msg="context canceled',
            'level=fatal msg="apiserver exited: context canceled',
        ),
        samples={'time="2026-05-28T00:36:01Z" level=fatal msg="context canceled"': None},
        ends_run="shutdown",
    ),
    Rule(
        "host_failed",
        "k3s gave up, and with it the server in its process.",
        ('level=fatal msg="', "^FATA["),
        pattern=r'^(?:time="[^"]*" level=fatal|FATA\[)',
        samples={'time="2026-05-28T00:36:01Z" level=fatal msg="apiserver exited: no port"': None},
        ends_run="fatal",
        bare_severity="fatal",
    ),
    Rule(
        "process_stopped",
        "systemd says that the process ended as it was told to.",
        tuple(
            f"ain process exited, code={how}"
            for how in (
                "killed, status=15/",
                "killed, status=2/",
                "exited, status=0/",
                "exited, status=143",
            )
        ),
        samples={"k3s.service: Main process exited, code=killed, status=15/TERM": None},
        ends_run="shutdown",
    ),
    Rule(
        "process_failed",
        "systemd says that the process failed or was killed. The subject is its unit.",
        ("ain process exited, code=", "Failed with result 'oom-kill'"),
        pattern=r"^(\S+)\.service: ",
        samples={"k3s.service: Main process exited, code=killed, status=9/KILL": "k3s"},
        ends_run="fatal",
        bare_severity="fatal",
    ),
    Rule(
        "hook_failed",
        "A post-start hook failed, which ends the process.",
        ('^PostStartHook "',),
        pattern='^PostStartHook "([^"]+)" failed',
        samples={'PostStartHook "rbac/bootstrap-roles" failed: timed out': "rbac/bootstrap-roles"},
        ends_run="fatal",
    ),
    Rule(
        "reconciler_stopped",
        "The first sign of a clean shutdown.",
        ("^Shutting down kubernetes service endpoint reconciler",),
        samples={"Shutting down kubernetes service endpoint reconciler": None},
        apiserver_only=True,
        ends_run="shutdown",
    ),
    Rule(
        "shutdown",
        "Any other sign of a clean shutdown.",
        (
            "^Stopped listening on ",
            '^Shutting down controller" name=',
            '^[graceful-termination] shutdown event" name="ShutdownInitiated"',
            "^[graceful-termination] apiserver is exiting",
        ),
        samples={"Stopped listening on [::]:6443": None},
        ends_run="shutdown",
    ),
)

KINDS = ["other", *(rule.kind for rule in RULES)]
APISERVER_KINDS = [rule.kind for rule in RULES if rule.apiserver_only]
PREAMBLE_KINDS = [rule.kind for rule in RULES if rule.in_preamble]
FATAL_KINDS = [rule.kind for rule in RULES if rule.ends_run == "fatal"]
SHUTDOWN_KINDS = [rule.kind for rule in RULES if rule.ends_run == "shutdown"]
NOISE_KINDS = [rule.kind for rule in RULES if rule.is_noise]
FAILED_CALL_KINDS = [rule.kind for rule in RULES if rule.is_failed_call]
OLD_START_KINDS = [rule.kind for rule in RULES if rule.only_in_old_start]
TALLIED_KINDS = ["trace", "ip_allocated", *FAILED_CALL_KINDS]  # a table has a row for each
MILESTONE_OF_KIND = {rule.kind: rule.milestone for rule in RULES if rule.milestone}
NODES = Milestone("node")  # `node:2` takes a second server, so SQL finds it and no rule
MILESTONE_FAMILIES = [*dict.fromkeys(MILESTONE_OF_KIND.values()), NODES]
# How the names of the milestones start that are no landmarks.
NO_LANDMARKS = tuple(each.prefix for each in MILESTONE_FAMILIES if not each.is_landmark)

"""The one table of rules that gives a message its `kind` and `subject`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """A message is of this kind when it holds one of the phrases and fits the pattern.

    Phrases are literal; `^` ties one to the start of the message, after any opening quote. The
    leftmost phrase decides. The pattern's first group, if any, is the subject.
    """

    kind: str
    meaning: str
    phrases: tuple[str, ...]
    samples: dict[str, str | None]
    pattern: str | None = None
    apiserver_only: bool = False  # no other component prints it; `read.names` has its words too


_WORD = "([!-~]+)"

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
    ),
    Rule(
        "verbosity",
        "The value of `--v`.",
        ("^FLAG: --v=",),
        pattern='="([0-9]{1,9})"',
        samples={'FLAG: --v="2"': "2"},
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
    ),
    Rule(
        "flag",
        "Any other flag, printed at `--v=1`.",
        ("^FLAG: --",),
        pattern="--([^=]+)=",
        samples={'FLAG: --secure-port="6443"': "secure-port"},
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
    ),
    Rule(
        "api_skipped",
        "An API version with no resources. Every healthy start warns of these.",
        ("^Skipping API ",),
        pattern=f"^Skipping API {_WORD} because",
        samples={"Skipping API apps/v1beta2 because it has no resources.": "apps/v1beta2"},
    ),
    Rule(
        "serving",
        "The server listens. It need not be ready.",
        ("^Serving securely on ",),
        pattern=f" on {_WORD}",
        samples={"Serving securely on [::]:6443": "[::]:6443"},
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
    ),
    Rule(
        "quota_evaluator_added",
        "The first write of a resource.",
        ("^quota admission added evaluator for: ",),
        pattern=r"for: (\{[^}]*\}|[!-~]+)",
        samples={"quota admission added evaluator for: jobs.batch": "jobs.batch"},
        apiserver_only=True,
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
    ),
    Rule(
        "webhook_failed_open",
        "A webhook call failed, and the request went on.",
        ("^Failed calling webhook, failing open ",),
        pattern="failing open ([^: ]+):",
        samples={"Failed calling webhook, failing open a.example: no route": "a.example"},
    ),
    Rule(
        "webhook_failed_closed",
        "A webhook call failed, and the request was refused.",
        ("^Failed calling webhook, failing closed ",),
        pattern="failing closed ([^: ]+):",
        samples={"Failed calling webhook, failing closed a.example: no route": "a.example"},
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
    ),
    Rule(
        "webhook_rejected",
        "A webhook denied a request.",
        ('^rejected by webhook "',),
        pattern='webhook "([^"]+)"',
        samples={'rejected by webhook "a.example": &errors.StatusError{}': "a.example"},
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
    ),
    Rule(
        "command_failed",
        "The process gave up.",
        ('^command failed"', "^Error: ", "^Error creating leases: "),
        samples={'"command failed" err="context deadline exceeded"': None},
    ),
    Rule(
        "hook_failed",
        "A post-start hook failed, which ends the process.",
        ('^PostStartHook "',),
        pattern='^PostStartHook "([^"]+)" failed',
        samples={'PostStartHook "rbac/bootstrap-roles" failed: timed out': "rbac/bootstrap-roles"},
    ),
    Rule(
        "reconciler_stopped",
        "The first sign of a clean shutdown.",
        ("^Shutting down kubernetes service endpoint reconciler",),
        samples={"Shutting down kubernetes service endpoint reconciler": None},
        apiserver_only=True,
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
    ),
)

KINDS = ["other", *(rule.kind for rule in RULES)]
APISERVER_KINDS = [rule.kind for rule in RULES if rule.apiserver_only]
PREAMBLE_KINDS = ["external_host", "verbosity", "advertise_address", "flag", "startup_notice"]
FATAL_KINDS = ["panic", "command_failed", "hook_failed"]
SHUTDOWN_KINDS = ["reconciler_stopped", "shutdown"]

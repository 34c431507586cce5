"""The rules of kube-apiserver's log."""

from bootlake.components.rules import PANIC, Milestone, Rule, is_fatal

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
        is_marker=True,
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
        is_marker=True,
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
        is_marker=True,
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
        is_marker=True,
    ),
    Rule(
        "priority_classes_ready",
        "The system priority classes exist.",
        ("^all system priority classes are",),
        samples={"all system priority classes are created successfully or already exist.": None},
        is_marker=True,
        milestone=Milestone("priority_classes", per_subject=False),
    ),
    Rule(
        "quota_evaluator_added",
        "The first write of a resource.",
        ("^quota admission added evaluator for: ",),
        pattern=r"for: (\{[^}]*\}|[!-~]+)",
        samples={"quota admission added evaluator for: jobs.batch": "jobs.batch"},
        is_marker=True,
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
        is_marker=True,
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
        is_marker=True,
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
        is_marker=True,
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
        duration='time-?[eE]lapsed(?:: |=")([^", ]+)',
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
    PANIC,
    Rule(
        "command",
        "In a CI job's own log, another command begins. What that prints is not the server's.",
        ("^##[", "^$ ", "^+ ", "^++ ", "^TASK [", " | TASK [", "^[Pipeline] ", "^section_start:"),
        samples={"##[group]Run helm install shop ./chart": None, "+ helm install shop": None},
    ),
    Rule(
        "collector_error",
        "The last words of another program, such as one that could not fetch the log.",
        (
            *("^Error: No such container", "^Error: no container with", "^error: container "),
            *("^error: a container name", "^error: the server ", "^error: You must be logged"),
            *("^error: unexpected EOF", "^error: http2: ", "^error: read tcp", "^error: stream "),
            *("^error: error from server", "^error: Internal error", '^error: Get "http'),
            *("^FATA[0000] rpc error", 'level=fatal msg="rpc error'),
            *("^Error: INSTALLATION FAILED", "^Error: UPGRADE FAILED", "^Error: Process completed"),
        ),
        samples={"error: unexpected EOF": None, "Error: No such container: kube-apiserver": None},
    ),
    Rule(
        "command_failed",
        "The process gave up, or could not be run.",
        (
            *('^command failed"', "^Error: ", "^Error creating leases: "),
            *("^exec /", "^standard_init_linux.go:", ": error while loading shared libraries: "),
            *("^This program can only be run on ", "^Fatal glibc error: "),
            *(f"kube-apiserver: {why}" for why in ("not found", "command not", "cannot execute")),
        ),
        samples={
            '"command failed" err="context deadline exceeded"': None,
            "standard_init_linux.go:228: exec user process caused: exec format error": None,
        },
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
        "lease_lost",
        "A controller in the server's process has lost its lease, which ends the process.",
        ("^leaderelection lost", "^Leaderelection lost"),
        samples={'"leaderelection lost"': None},
        ends_run="fatal",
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
        is_marker=True,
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

# gRPC connects to etcd, and also to a KMS plug-in, Konnectivity and the collector of traces.
ETCDS_ADDRESSES = r"etcd|\bkine\b|:2379\b"
OTHER_ADDRESSES = r"dial unix|\.sock|:(?:4317|55680|813[12])\b|otel|konnectivity"
BAD_REQUESTS = "compacted|too large|lease not found|future rev"  # a healthy etcd answers these

IS_FATAL = is_fatal(RULES)
MARKER_KINDS = [rule.kind for rule in RULES if rule.is_marker]
PREAMBLE_KINDS = [rule.kind for rule in RULES if rule.in_preamble]
FATAL_KINDS = [rule.kind for rule in RULES if rule.ends_run == "fatal"]
SHUTDOWN_KINDS = [rule.kind for rule in RULES if rule.ends_run == "shutdown"]
NOISE_KINDS = [rule.kind for rule in RULES if rule.is_noise]
FAILED_CALL_KINDS = [rule.kind for rule in RULES if rule.is_failed_call]
TALLIED_KINDS = ["trace", "ip_allocated", *FAILED_CALL_KINDS]  # a table has a row for each
MILESTONE_KINDS = [rule.kind for rule in RULES if rule.milestone]

"""What the controller manager and the scheduler say, and what only each of them says."""

from bootlake.components.kinds import Kind

MANAGER, SCHEDULER = "kube-controller-manager", "kube-scheduler"
# The tail of a log has no start line, but any of these callers shows the manager too.
_MANAGERS_FILES = (
    *("garbagecollector.go", "resource_quota_monitor.go", "replica_set.go"),
    *("range_allocator.go", "attach_detach_controller.go"),
)
_HOLDS = r'(?:lease|lock)[ =":]+kube-system/{}(?:[^-\w]|$)'
_SERVES = r"Serving securely on \S+:{}\b"

# Each is searched for in a log's text, and in `caller] message`.
SIGNATURES = {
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
MARKERS = tuple(
    each.encode()
    for each in (
        *("controllermanager.go", *_MANAGERS_FILES),
        *("Starting Kubernetes Scheduler", "schedule_one.go", f"system:{SCHEDULER}"),
        *(f"{word} kube-system/{name}" for word in ("lease", "lock") for name in SIGNATURES),
        *(
            f"securely on {host}:{port}"
            for host in ("127.0.0.1", "[::]")
            for port in (10257, 10259)
        ),
    )
)

_LEASE = r'(?:\.\.\.)?"?(?: lock="| )([\w.-]+/[\w.-]*\w)'

KINDS = (
    Kind(
        "version",
        "A process starts.",
        r'^(?:"Starting(?: Kubernetes Scheduler)?" version="|Version: '
        r"|Starting Kubernetes Scheduler version )(v[0-9][^\s\"]*)",
        {
            '"Starting" version="v1.30.3"': "v1.30.3",
            '"Starting Kubernetes Scheduler" version="v1.34.3"': "v1.34.3",
            "Version: v1.18.8": "v1.18.8",
        },
    ),
    Kind(
        "starting",
        "A remark on flags, certificates or credentials, printed before the version.",
        r'^"?(?:FLAG: --|Flag --|Generated self-signed cert|No auth\w+-kubeconfig'
        r"|Neither --kubeconfig|feature gates: "
        r"|Unable to get configmap/extension-apiserver|Error looking up in-cluster authentication"
        r"|Continuing without authentication|To require authentication)",
        {'FLAG: --v="2"': None, "Generated self-signed cert in-memory": None},
    ),
    Kind(
        "lease_sought",
        "It asks to be the leader. The subject is the lease.",
        rf'^"?[Aa]ttempting to acquire leader lease ?{_LEASE}',
        {
            "attempting to acquire leader lease kube-system/kube-scheduler...": (
                "kube-system/kube-scheduler"
            ),
            '"Attempting to acquire leader lease..." lock="a/b"': "a/b",
        },
    ),
    Kind(
        "lease_acquired",
        "It is the leader.",
        rf'^"?[Ss]uccessfully acquired lease{_LEASE}',
        {
            "successfully acquired lease a/b": "a/b",
            '"Successfully acquired lease" lock="a/b"': "a/b",
        },
    ),
    Kind(
        "lease_error",
        "A request for the lease failed, as some do in every start.",
        r'^"?(?:Failed to update (?:lock|lease)|[Ee]rror retrieving (?:resource|lease) lock)',
        {
            "Failed to update lock optimitically: Put": None,
            "error retrieving resource lock a": None,
        },
    ),
    Kind(
        "renewal_failed",
        "The deadline to renew the lease has passed, or the process is being stopped.",
        r'^"?[Ff]ailed to renew lease(?:"(?: err=".*")? lock="| )([\w.-]+/[\w.-]*\w)',
        {"failed to renew lease a/b: timed out waiting for the condition": "a/b"},
    ),
    Kind(
        "lease_lost",
        "It has lost the lease, and exits.",
        r'^"?[Ll]eaderelection lost',
        {'"leaderelection lost"': None, '"Leaderelection lost"': None, "leaderelection lost": None},
    ),
    Kind(
        "controller_started",
        "The manager has started a controller.",
        r'^(?:"Started controller".* controller=|Started )"([^"]+)"',
        {'"Started controller" controller="ttl"': "ttl", 'Started "job"': "job"},
    ),
    Kind(
        "caches_synced",
        "A controller's caches are filled.",
        r'^"?Caches are synced(?: for |".* controller=")([^"]*[^" ])',
        {"Caches are synced for job": "job", '"Caches are synced" controller="TTL"': "TTL"},
    ),
    Kind(
        "serving",
        "It listens, for health checks and metrics.",
        r"^Serving securely on (\S+)",
        {"Serving securely on 127.0.0.1:10259": "127.0.0.1:10259"},
    ),
    Kind(
        "trace",
        "A slow operation. The subject is its name.",
        r'^Trace\[[0-9]+\]: +"([^"]+)"',
        {'Trace[7]: "Reflector ListAndWatch" (total time: 9ms):': "Reflector ListAndWatch"},
    ),
    Kind(
        "panic",
        "A panic that ended the process.",
        r"^(?:panic|fatal error): ",
        {"panic: runtime error": None},
    ),
)

"""What a path, a container's name or a few words of text say about whose log it is."""

import re
from datetime import datetime
from functools import lru_cache

_APISERVER = re.compile(r"kube[-_]?api-?server|(?<![a-z]-)(?<![a-z])api-?server")
# These stand beside the server, often with its name in theirs.
_OTHERS = re.compile(
    r"audit|operator|cert-|check-endpoints|insecure-readyz|guard|installer|pruner|healthcheck"
    r"|_setup|^setup|k8s_pod_|scheduler|controller-manager|kubelet|kube-proxy|etcd|coredns"
    r"|metrics-server|konnectivity|(?<!kube)-apiserver"
)
_GENERIC = re.compile(r"(?:\d+|logs?|current|previous|rotated|stderr|stdout|output)(?:[.-].*)?")
# klog's own files repeat every warning and error in the INFO file.
_KLOG_REPEAT = re.compile(r"\.(?:WARNING|ERROR|FATAL)(?:\.\d{8}-\d{6}\.\d+)?(?:\.gz)?$")
_LOG_FILE = re.compile(r"\.log\b|(?:^|/)kube-apiserver(?:\.txt|\.INFO)(?:\.\w+)?$")
_DATE = re.compile(r"(?<![0-9a-zA-Z])(20\d\d)([-_/.]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?![0-9a-z])")
# Words of the messages that only kube-apiserver prints: see `apiserver_only` in the rules.
MARKERS = (
    b"external host was not specified",
    b"Using reconciler: ",
    b"system priority classes",
    b"created PriorityClass",
    b"allocated clusterIPs",
    b"Resetting endpoints for master service",
    b"quota admission added evaluator",
    b"OpenAPI AggregationController",
    b"kubernetes service endpoint reconciler",
)


def is_apiserver(name: str) -> bool | None:
    """Whether a file, container or program of this name is kube-apiserver; None if unclear."""
    name = name.lower().replace("openshift-kube-", "kube-")
    if _OTHERS.search(name):
        return False
    return True if _APISERVER.search(name) else None


def path_is_apiserver(path: str) -> bool | None:
    """The verdict of the innermost part of the path that is more than `0.log` or `logs`."""
    parts = path.split("/")
    while len(parts) > 1 and _is_generic(parts[-1]):
        parts.pop()
    verdict = _cached_verdict(parts[-1])
    if verdict is None and len(parts) > 1 and parts[-2] in ("kube-apiserver", "apiserver"):
        return True
    return verdict


_is_generic = lru_cache(1024)(_GENERIC.fullmatch)
_cached_verdict = lru_cache(1024)(is_apiserver)


def reason_to_skip(path: str) -> str | None:
    """Why a file found in a folder need not be opened at all."""
    if path.endswith(".tmp"):
        return "a rotation in progress"
    if _KLOG_REPEAT.search(path, max(0, len(path) - 48)):
        return "its records are in the INFO file too"
    if "openshift-apiserver" in path and not path_is_apiserver(path):
        return "OpenShift's own API server"  # it prints several of the markers
    return None


def is_log_file(path: str) -> bool:
    """Whether the name promises a log, unlike `kube-apiserver.yaml` or a pod's description."""
    return bool(_LOG_FILE.search(path.rpartition("/")[2]))


def date_in(path: str) -> datetime | None:
    """The innermost date in a path."""
    for year, _, month, day in reversed(_DATE.findall(path)):
        try:
            return datetime(int(year), int(month), int(day))
        except ValueError:
            continue
    return None

"""What the path of a file says of whose log it is."""

import re

_GENERIC = re.compile(r"(?:\d+|logs?|current|previous|rotated|stderr|stdout|output)(?:[.-].*)?")
_LOG_FILE = re.compile(r"\.(?:log|txt|out|INFO)\b")
# These stand beside a component, often with its name in theirs.
_HELPERS = re.compile(
    r"operator|cert-|guard|installer|pruner|recovery|backup|defrag|metrics|readyz|etcdctl|exporter"
    r"|k8s_pod_|_setup|wait-for"
)


def telling_parts(path: str) -> list[str]:
    """Its parts, up to the innermost that is more than `0.log` or `logs`. That one decides."""
    parts = path.split("/")
    while len(parts) > 1 and _GENERIC.fullmatch(parts[-1]):
        parts.pop()
    return parts


def log_name(path: str) -> str:
    """The part that decides; '' if it is named like no log, as a manifest or a snapshot is."""
    return telling_parts(path)[-1] if _LOG_FILE.search(path.rpartition("/")[2]) else ""


def is_helper(name: str) -> bool:
    return bool(_HELPERS.search(name.lower()))

"""Whether a log is kube-apiserver's: by its path, its program's name, or its messages."""

import re
from typing import TYPE_CHECKING

import polars as pl

from bootlake.components.component import Refusal, telling_parts
from bootlake.wrappers.logs import REFUSED_FLAG

if TYPE_CHECKING:
    from bootlake.wrappers.families import Source

_APISERVER = re.compile(r"kube[-_]?api-?server|(?<![a-z]-)(?<![a-z])api-?server")
# These stand beside the server, often with its name in theirs.
_OTHERS = re.compile(
    r"audit|operator|cert-|check-endpoints|insecure-readyz|guard|installer|pruner|healthcheck"
    r"|_setup|^setup|k8s_pod_|scheduler|controller-manager|kubelet|kube-proxy|etcd|coredns"
    r"|metrics-server|konnectivity|(?<!kube)-apiserver"
)
_LOG_FILE = re.compile(r"\.log\b|^kube-apiserver(?:\.txt|\.INFO)(?:\.\w+)?$")
_JSON_PAIR = re.compile(r'":(?:\S| *["{\[])')
_COLLECTORS_WORDS = re.compile(
    r"failed to (?:get log|try resolving symlinks)|Error from server|unable to retrieve container"
    r"|Unable to connect to the server|The connection to the server"
)
_ALL_IN_ONE = "k3s|kubelite"
_MOST_BAD_BYTES_OF_TEXT = 8
HIDDEN_RECORDS = "klog records stand behind text that is no known wrapper, on {} line(s)"

# The tools that fetch a log print `Error:` too. So with no record before them, last words count
# if a container's runtime has stamped them, or if they speak of what a server needs to start.
_SERVERS_WORDS = (
    r"^panic: |^fatal error: |^SIG|^exec /|^standard_init|shared libraries|^This program|^Fatal"
    r"|kube-apiserver: "
    r"|level=fatal|^Error: .*(?:--[a-z]|flag|feature|admission|etcd|listen|cert|config|open /"
    r"|authoriz|authenticat|service.?account|argument)"
)
_IS_STAMPED = pl.col("wrapper_epoch").is_not_null()
_IS_SERVERS = _IS_STAMPED | pl.col("last_words").str.contains(_SERVERS_WORDS)
# What `recognised` must know of a log, from its segments.
SIGNS = (
    pl.any("has_own_message", "is_traced", "is_hosted"),
    (pl.col("is_fatal") & _IS_SERVERS).any().alias("has_last_words"),
    pl.col("last_words").str.contains(f"^{REFUSED_FLAG}").any().alias("refuses_flag"),
)


def owns_program(name: str) -> bool | None:
    name = name.lower().replace("openshift-kube-", "kube-")
    if _OTHERS.search(name):
        return False
    return True if _APISERVER.search(name) else None


def owns_path(path: str) -> bool | None:
    parts = telling_parts(path)
    owned = owns_program(parts[-1])
    if owned is None and len(parts) > 1 and parts[-2] in ("kube-apiserver", "apiserver"):
        return True
    return owned


def resembles(name: str) -> bool:
    return "apiserver" in name.lower()


def reason_to_skip(path: str) -> str | None:
    if "openshift-apiserver" in path and not owns_path(path):
        return "OpenShift's own API server"  # it prints several of the markers
    return None


def recognised(logs: pl.DataFrame) -> pl.DataFrame:
    """Add to each log `is_ours`, `one_process`, and its family's `hidden_count`.

    A log is ours if its program's name or one of its messages says so. A family that the user has
    named, or whose path is ours, is trusted: unless a program's name in it is ours, so is any log
    that no name rules out, or that is named like one whose messages are ours. And if a named family
    has none of these, all its logs are, unless it `has_other_logs`, which another component has
    taken. A log with no record needs last words, and a name or a path that is ours.
    """
    is_timed, by_name, is_ours = pl.col("timed_count") > 0, pl.col("by_name"), pl.col("is_ours")
    names = {program: owns_program(program) for program in logs["program"].unique()}
    logs = logs.with_columns(
        by_name=pl.col("program").replace_strict(names, default=None, return_dtype=pl.Boolean),
        one_process=pl.col("one_process")
        | (pl.col("in_journal") & pl.col("program").str.contains(_ALL_IN_ONE)),
    )
    unproven = logs.filter(~pl.col("has_own_message"))["path"]
    owned = [path for path in unproven.unique() if owns_path(path)]
    is_owned, has_message = pl.col("path").is_in(owned), pl.col("has_own_message")
    is_proven = (is_timed & by_name.fill_null(False)) | has_message
    stem = pl.col("program").str.replace_all(r"[\d.:]+|-[a-z0-9]*$", "")  # of `node-2`, `10.0.0.2`
    is_alike = ~is_proven.any().over("family") | (
        is_proven.any().over("family", stem) & ((stem != "") | pl.col("is_traced"))
    )
    on_trust = by_name.is_null() & is_alike & ~(is_timed & by_name).any().over("family")
    is_vouched_for = is_owned | (pl.col("named") & (is_timed | pl.col("refuses_flag")))
    # A journal has many programs that fail. RKE2 says that it runs the server, but in a container.
    program, has_last_words = pl.col("program"), pl.col("has_last_words")
    has_failed = has_last_words & (~pl.col("in_journal") | program.str.ends_with("apiserver"))
    host_has_failed = has_last_words & pl.col("is_hosted") & ~program.str.contains("rke2")
    is_shown = by_name.fill_null(False) | has_message | (is_vouched_for & on_trust)
    logs = logs.with_columns(is_ours=((is_timed | has_failed) & is_shown) | host_has_failed)
    has_none = ~is_ours.any().over("family")
    is_all_there_is = pl.col("named") & has_none & ~pl.col("has_other_logs")
    logs = logs.with_columns(is_ours=is_ours | (is_timed & is_all_there_is))

    # A wrapper that is not known hides records. Better no run than a run that lacks most of them.
    hidden = pl.when(is_ours | has_none).then("hidden_count").sum().over("family")
    visible = pl.when(is_ours).then("timed_count").sum().over("family")
    return logs.with_columns(hidden_count=hidden, is_ours=is_ours & (hidden <= visible))


def refusal(source: "Source", *, row_count: int, timed_count: int, hidden_count: int) -> Refusal:
    """Why a family has no log of ours. `source` is its newest file."""
    file, start = source.file, source.head.decode(errors="replace").partition("\n")[0]
    is_owned = bool(owns_path(file.path))
    listed = file.named or is_owned or resembles(file.name)
    if hidden_count:
        reason = (
            f"{HIDDEN_RECORDS.format(hidden_count)}; export the log as plain text, or as CSV whose "
            "first line names a column `message`"
        )
    elif timed_count:
        return Refusal("no message in it shows it to be a kube-apiserver's log", listed=listed)
    elif source.content and source.content.cut_off:
        reason = "the compressed file is cut off before its first record"
    elif b"insertId" in source.head:
        reason = (
            "it is an export of GKE's Cloud Logging, of which only the API server's own log is "
            "read, as JSON or CSV"
        )
    elif source.wrapper:
        details = "; ".join([source.wrapper, *source.notes])
        reason = f"it has no klog record of an API server ({details})"
    elif not row_count:
        return Refusal("it is empty", listed=listed)
    elif "previous terminated container" in start:
        return Refusal("the container never restarted", listed=listed)
    elif _COLLECTORS_WORDS.match(start) and not file.named:
        return Refusal(f"its collector could not fetch the log: {start[:300]}", listed=listed)
    elif source.bad_bytes > _MOST_BAD_BYTES_OF_TEXT or not start.expandtabs().isprintable():
        reason = "it is a binary file, with no klog record"
    elif _JSON_PAIR.search(start) and not start.startswith("{"):  # an audit line holds secrets
        reason = "it has no klog record; it starts in the middle of some JSON"
    elif len(start) > 300 or re.search(r"[\w+/=]{40}", start):
        reason = "it has no klog record"
    else:
        reason = f"it has no klog record; it starts: {start[:100]}"
    # `kube-apiserver.yaml` and a pod's description have the server's name too, and are no fault.
    if file.named or (is_owned and _LOG_FILE.search(file.path.rpartition("/")[2])):
        return Refusal(reason, "failed")
    return Refusal(reason, listed=listed or hidden_count > 0)

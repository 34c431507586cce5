"""Numbers and names, as people write them."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from itertools import takewhile

from bootlake.check import news
from bootlake.check.chain import Phase
from bootlake.check.finding import day, shortened
from bootlake.check.news import Ended
from bootlake.output.statuses import KIND_IN_WORDS, Status
from bootlake.query.selection import DEFAULT_BY, Selection
from bootlake.schema import Row

STATUS = {
    "standing": "still stands",
    "acknowledged": "acknowledged",
    "fixed": "fixed",
    "intended": "intended",
    "worse": "got worse",
    "lapsed": "no longer raised, though nothing shows a fix",
}
# Each activity, cause and cause of an end: by itself, and before its subject or culprit.
_CAUSES = {
    "control_plane": ("the control plane's start", ""),
    "step": ("steps", "the step"),
    "image_pull": ("pulling images", "pulling"),
    "scheduling": ("finding nodes for pods", "finding a node for"),
    "network": ("the pods' network", "the network of"),
    "container_start": ("starting containers", "starting the containers of"),
    "crash_loop": ("crashing containers", "the crashes of"),
    "readiness": ("pods getting ready", "the readiness of"),
    "unknown": ("what no log shows", ""),
    "etcd": ("etcd", "etcd on"),
    "etcd_disk": ("etcd's disk", "etcd's disk on"),
    "webhook": ("a webhook", "the webhook"),
    "apiserver": ("the API server", "the API server on"),
    "client_load": ("a client's load", "the load from"),
    "refused": ("refused requests", "requests refused:"),
    "waiting": ("a wait outside the control plane", "waiting for"),
    "etcd_unreachable": ("etcd could not be reached", ""),
    "certificate": ("a bad certificate", ""),
    "port_in_use": ("a port was in use", ""),
    "bad_config": ("a bad configuration", ""),
    "hook_failed": ("a start-up hook failed", ""),
    "panic": ("a panic", ""),
    "killed": ("the server was killed", ""),
    "stopped": ("the server was stopped", ""),
}
_MILESTONES = {
    "priority_classes": "priority classes",
    "node_ready": "node ready",
    "->": "→",
}
_NAME = re.compile(
    r'("[^"]*")|\b(?:service|group|ready|running|node):[\w./-]*\w|' + "|".join(_MILESTONES)
)


def duration(seconds: float) -> str:
    if seconds < 0.00995:
        return f"{seconds * 1000:.1f} ms"
    if seconds < 0.0995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 0.995:
        return f"{seconds:.2f} s"
    if seconds < 99.95:
        return f"{seconds:.1f} s"
    if seconds < 599.5:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def change(now: float | None, usual: float | None) -> str:
    if now is None or not usual:
        return ""
    percent = round(100 * (now / usual - 1))
    return f"{percent:+,}%" if percent else "±0%"


def percent(share: float) -> str:
    return f"{share:.0%}"


def short_day(moment: date) -> str:
    return f"{moment.day} {moment:%b}"


def days(first: date, last: date) -> str:
    return f"on {day(last)}" if day(first) == day(last) else f"from {day(first)} to {day(last)}"


def time(moment: datetime) -> str:
    return f"{day(moment)}, {moment:%H:%M}"


def span(selection: Selection) -> str:
    """What is recent, and what is chosen at all."""
    text = f"Recent means from {time(selection.recent_from)} to {time(selection.recent_end)} UTC."
    filters = [
        *([f"since {day(selection.since)}"] if selection.since else []),
        *(f"{key}={' or '.join(values)}" for key, values in selection.where.items()),
        *(f"{key}!={value}" for key, values in selection.where_not.items() for value in values),
    ]
    return f"{text} Filters: {', '.join(filters)}." if filters else text


def milestone(name: str) -> str:
    """`service:kube-system/kube-dns` is `kube-dns`, and `node:2` is `node 2`."""
    family, _, subject = name.partition(":")
    if family == "service":
        namespace, _, service = subject.partition("/")
        return service if namespace in ("kube-system", service) else subject
    if family in ("ready", "running"):
        return f"{subject.removeprefix('kube-system/')} {family}"
    return {"group": subject, "node": f"node {subject}"}.get(family) or _MILESTONES.get(name, name)


def version(name: str) -> str:
    """Without the commit of a build from source."""
    return cut(name.partition("+")[0], 20)


def phase(ends: Phase) -> str:
    return " → ".join(map(milestone, ends))


def job(status: Status) -> str:
    """What a cohort is first called by."""
    unnamed = "all clusters" if status.is_alone else "clusters with no job"
    return next(iter(_label_words(status)), unnamed)


def qualifiers(status: Status) -> str:
    """The rest of its name, such as `main, periodic`."""
    return ", ".join(_label_words(status)[1:])


def title(status: Status) -> str:
    return f"{job(status)} ({rest})" if (rest := qualifiers(status)) else job(status)


def _label_words(status: Status) -> list[str]:
    labels = sorted(status.labels.items(), key=lambda label: label[0] != "job")
    return [value if key in (*DEFAULT_BY, "project") else f"{key}={value}" for key, value in labels]


def subject_of(kind: str, text: str) -> str:
    """A finding's phase or milestone by its short name, or its message."""
    if kind == "slower" and " -> " not in text:  # a step
        return text
    if kind in ("slower", "missing", "budget"):
        return " → ".join(map(milestone, text.split(" -> ")))
    return text if kind == "new_message" else ""


def ended(gone: Ended) -> str:
    row = gone.row
    about = told_apart(subject_of(row["finding"], row["subject"]), (), 80)
    what = KIND_IN_WORDS[row["finding"]] + (f" ({about})" if about else "")
    return f"{what}, {news.span(row)}, is {STATUS[gone.ending]}"


def finding(row: Row, messages: Iterable[str] = (), length: int = 240) -> str:
    """The sentence of `check`, with short names. A message is told from the other `messages`."""
    # A finding counts all clusters since it began, and on the page `recent` is one night.
    detail = re.sub(r"(\d+) recent (?=cluster|build)", r"\1 ", str(row["detail"]), count=1)
    if row["finding"] == "new_message":
        subject = row["subject"]
        return detail.replace(shortened(subject), told_apart(subject, messages, length), 1)
    detail = re.sub(r", and --until \S+ would judge it", "", detail)
    return with_short_names(detail.replace("no run has started, ", "no logs have arrived "))


def with_short_names(text: str) -> str:
    """For a sentence of ours. What it quotes stays as it is."""
    own, colon, quote = text.partition("ended with: ")
    return _NAME.sub(lambda found: found[1] or milestone(found[0]), own) + colon + quote


def past_finding(row: Row, messages: Iterable[str] = ()) -> str:
    """For a table of changes, which has its date in a column."""
    text = re.sub(r",? ?since \w{3} \d+ \w+(?:, )?", "", finding(row, messages), count=1)
    gist = text if row["finding"] == "new_message" else text.partition("; ")[0]
    return f"{gist}." if row["finding"] == "slower" else sentence(gist)


def told_apart(text: str, others: Iterable[str], length: int) -> str:
    """Its start and its end or, if another text has those too, the place where the two differ."""
    if len(text) <= length:
        return text
    head = length * 2 // 5
    tail = len(text) - (length - head - 3)
    alike = (x for x in others if x != text and x[:head] == text[:head] and x.endswith(text[tail:]))
    if shared := max((_shared_length(text, other) for other in alike), default=0):
        tail = min(max(shared - head // 2, head), tail)
    return cut(f"{text[:head]} … {text[tail:]}", length)


def _shared_length(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def cause(name: str, culprit: str | None = None) -> str:
    alone, before = _CAUSES.get(name, (name, ""))
    return f"{before or alone} {culprit}" if culprit else alone


def why(text: str) -> str:
    """That column of a finding, whose first word is a cause."""
    found = re.fullmatch(r"(?s)(\w+)( [^(].*)?(.*)", text)
    return cause(found[1], (found[2] or "").strip()) + found[3] if found else text


def spent_on(row: Row) -> str:
    """For a row of `time_spent`."""
    return cause(row["activity"], row["subject"])


def shares(rows: list[Row]) -> list[tuple[str, str]]:
    """Of each activity among rows of `time_spent`, the largest first."""
    totals = Counter[str]()
    for row in rows:
        totals[cause(row["activity"])] += row["share"]
    return [(name, percent(share)) for name, share in totals.most_common() if share >= 0.005]


def changed(row: Row) -> str:
    return str(row["changed"]).replace(" -> ", " → ")


def sentence(text: str) -> str:
    """A name keeps its first letter."""
    first = text[:1].upper() if re.match(r"[a-z]+[ ,](?!→|->)", text) else text[:1]
    return f"{first}{text[1:]}".removesuffix(".") + "."


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def is_link(url: str | None) -> bool:
    return bool(re.fullmatch(r"(?i)https?://[^\s\x00-\x1f\x7f]{1,2000}", url or ""))

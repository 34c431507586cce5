"""Numbers and names, as people write them."""

import re
from collections import Counter
from datetime import date, datetime

from bootlake.check import news
from bootlake.check.chain import Phase
from bootlake.check.finding import Reported
from bootlake.check.news import Ended
from bootlake.output.statuses import KIND_IN_WORDS, Status
from bootlake.query.selection import DEFAULT_BY, Selection
from bootlake.schema import Row

# As a whole, and before its subject.
_ACTIVITIES = {
    "control_plane": ("on the control plane", "the control plane's start"),
    "step": ("on steps", "the step"),
    "image_pull": ("on pulling images", "pulling"),
    "scheduling": ("on scheduling", "finding a node for"),
    "network": ("on the network", "the network of"),
    "container_start": ("on starting containers", "starting"),
    "crash_loop": ("on crashes", "the crashes of"),
    "readiness": ("on readiness", "the readiness of"),
    "unknown": ("on what no log shows", "what no log shows"),
}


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


def day(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%B %Y}"


def short_day(moment: date) -> str:
    return f"{moment.day} {moment:%b}"


def time(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%B, %H:%M}"


def span(selection: Selection) -> str:
    """Which runs are recent, and which are chosen at all."""
    start, end = selection.recent_from, selection.recent_end
    since = time(start) if start.year == end.year else f"{day(start)}, {start:%H:%M}"
    text = f"Recent runs started from {since} to {day(end)}, {end:%H:%M} UTC"
    filters = [
        *([f"since {day(selection.since)}"] if selection.since else []),
        *(f"{key}={' or '.join(values)}" for key, values in selection.where.items()),
        *(f"{key}!={value}" for key, values in selection.where_not.items() for value in values),
    ]
    return f"{text}. Chosen runs: {', '.join(filters)}." if filters else f"{text}."


def milestone(name: str) -> str:
    """`service:kube-system/kube-dns` is `kube-dns`, and `node:2` is `node 2`."""
    family, _, subject = name.partition(":")
    if family == "service":
        namespace, _, service = subject.partition("/")
        return service if namespace in ("kube-system", service) else subject
    if family in ("ready", "running"):
        return f"{subject.removeprefix('kube-system/')} {family}"
    short = {"group": subject, "node": f"node {subject}", "node_ready": "node ready"}
    return short.get(family, name)


def version(name: str) -> str:
    """Without the commit of a build from source."""
    return cut(name.partition("+")[0], 20)


def phase(ends: Phase) -> str:
    return " → ".join(map(milestone, ends))


def job(status: Status) -> str:
    """What a cohort is first called by."""
    return next(iter(_label_words(status)), "all runs" if status.is_alone else "runs with no job")


def qualifiers(status: Status) -> str:
    """The rest of its name, such as `main, periodic`."""
    return ", ".join(_label_words(status)[1:])


def title(status: Status) -> str:
    return f"{job(status)} ({rest})" if (rest := qualifiers(status)) else job(status)


def _label_words(status: Status) -> list[str]:
    labels = sorted(status.labels.items(), key=lambda label: label[0] != "job")
    return [value if key in (*DEFAULT_BY, "project") else f"{key}={value}" for key, value in labels]


def subject(reported: Reported) -> str:
    """A finding's phase or milestone by its short name, or its message."""
    return _subject(reported.finding.finding, reported.finding.subject)


def _subject(kind: str, text: str) -> str:
    if kind == "slower" and " -> " not in text:  # a step
        return text
    if kind in ("slower", "missing", "budget"):
        return " → ".join(map(milestone, text.split(" -> ")))
    return text if kind == "new_message" else ""


def ended(gone: Ended) -> str:
    row, endings = gone.row, {"lapsed": "no longer raised, though nothing shows a fix"}
    about = cut(_subject(row["finding"], row["subject"]), 80)
    what = KIND_IN_WORDS[row["finding"]] + (f" ({about})" if about else "")
    return f"{what}, {news.span(row)}, is {endings.get(gone.ending, gone.ending)}"


def finding(reported: Reported) -> str:
    """The sentence of `check`, with that name."""
    detail, short = str(reported.row["detail"]), subject(reported)
    return detail.replace(reported.finding.subject, short, 1) if short else detail


def spent_on(row: Row) -> str:
    """For a row of `time_spent`."""
    return " ".join(filter(None, [_ACTIVITIES[row["activity"]][1], row["subject"]]))


def shares(rows: list[Row]) -> list[tuple[str, str]]:
    """Of each activity among rows of `time_spent`, the largest first."""
    totals = Counter[str]()
    for row in rows:
        totals[_ACTIVITIES[row["activity"]][0]] += row["share"]
    return [
        (activity, percent(share)) for activity, share in totals.most_common() if share >= 0.005
    ]


def percent(share: float) -> str:
    return f"{share:.0%}"


def changed(reported: Reported) -> str:
    return str(reported.row["changed"]).replace(" -> ", " → ")


def file_name(place: str) -> str:
    """The end of a path, which can be long enough to fill a card."""
    return f"…/{place.rpartition('/')[2]}" if "/" in place else place


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def is_link(url: str | None) -> bool:
    return bool(re.fullmatch(r"(?i)https?://[^\s\x00-\x1f\x7f]{1,2000}", url or ""))

"""The report as one HTML page: the jobs, the findings, what failed, and each job in detail."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

import jinja2
from markupsafe import Markup, escape

from bootlake.check.finding import Reported, counted, day, place
from bootlake.check.verdict import remarks
from bootlake.output.report import charts, words
from bootlake.output.report.night import Night
from bootlake.output.report.waterfalls import TROUBLES, Waterfall, Waterfalls
from bootlake.output.statuses import KIND_IN_WORDS, Status, Verdict, most_pressing, phase_of
from bootlake.schema import Row
from bootlake.terminal import visible

# Together these keep the page under 3 MB for 50 jobs.
_CARDS, _CHARTS, _DOTS, _DOTS_IN_A_CHART = 200, 100, 12_000, 2_000
_FAILED_BUILDS, _CRASHES = 500, 50
_WATERFALLS = 12  # of the findings, and as many of what failed
_LATEST_CLUSTERS = 50
_LONGEST_TEXT = 400
_QUERIES = ("time_spent", "causes", "api_latency", "webhooks", "problems", "service_ips")
_ASKED_OF_A_FINDING = ("finding_id", "cluster_id", "build_id", "step", "cause", "culprit")


@dataclass
class Card:
    status: Status
    reported: Reported
    history: charts.History | None = None
    waterfall: Waterfall | None = None
    way_down: list[Row] = field(default_factory=list)  # rows as `_ways_down` has them


@dataclass
class Failure:
    """A recent build that failed or, outside one, a server that crashed."""

    status: Status
    row: Row
    cluster_id: str | None
    waterfall: Waterfall | None = None

    @property
    def is_build(self) -> bool:
        return "detail" in self.row


@dataclass
class Cluster:
    """A job's latest or, where there are too few to compare, one of its latest ten."""

    status: Status
    cluster_id: str
    total_s: float | None
    waterfall: Waterfall | None = None


OfAJob = TypeVar("OfAJob", Card, Failure, Cluster)


def html(night: Night) -> str:
    session, statuses = night.session, night.statuses
    cards = [Card(*each) for each in most_pressing(statuses, _CARDS)]
    charted = _fairly(cards, _CHARTS)
    for card in charted:
        most_dots = min(_DOTS // len(charted), _DOTS_IN_A_CHART)
        end = night.selection.recent_end
        card.history = charts.history(card.status, card.reported, end, most_dots)
    _add_ways_down(night, cards)
    all_builds, all_crashes = _failures(night)
    builds, crashes = _fairly(all_builds, _FAILED_BUILDS), _fairly(all_crashes, _CRASHES)
    failures, clusters = [*builds, *crashes], _fairly(_latest_clusters(night), _LATEST_CLUSTERS)
    _add_waterfalls(night, cards, failures, clusters)
    rest = {name: _by_cohort(night.rows(name)) for name in _QUERIES}
    rest["slow"] = _by_cohort(session.frame("FROM _slow_totals").to_dicts())
    rest["changes"] = _by_cohort(night.changes())
    inputs = session.frame("FROM _failed_inputs WHERE cohort IS NULL")
    template = _environment().get_template("report.html.j2")
    return template.render(
        night=night,
        result=night.result,
        statuses=statuses,
        cards=cards,
        failures=_by_job(failures),
        more_builds=len(all_builds) - len(builds),
        more_crashes=len(all_crashes) - len(crashes),
        details={each.row["build_id"]: each.row["detail"] for each in all_builds},
        clusters=_by_job(clusters),
        rest=rest,
        other_inputs=inputs.to_dicts(),
        target=lambda status, verdict: _target(status, verdict, cards, failures),
    )


def _fairly(items: Sequence[OfAJob], count: int) -> list[OfAJob]:
    """For where not all fit: one of each job before a second of any. They keep their order."""
    seen, turns = Counter[str](), []
    for number, item in enumerate(items):
        turns.append((seen[item.status.name], number))
        seen[item.status.name] += 1
    return [items[number] for number in sorted(number for _, number in sorted(turns)[:count])]


def _target(status: Status, verdict: Verdict, cards: list[Card], failures: list[Failure]) -> str:
    """The id of what a verdict is about, if that has found room on the page."""
    if any(card.reported.row["finding_id"] == verdict.about for card in cards):
        return f"card-{verdict.about}"
    own = [each for each in failures if each.status is status]
    if verdict.about == "crashes" and not all(each.is_build for each in own):
        return f"crashed-{status.number}"
    if verdict.about in ("builds", "crashes") and own:
        return f"failed-{status.number}"
    return f"inputs-{status.number}" if verdict.about == "inputs" else f"job-{status.number}"


def _add_ways_down(night: Night, cards: list[Card]) -> None:
    rows = [each.reported.row for each in cards]
    asked = [{name: row[name] for name in _ASKED_OF_A_FINDING} for row in rows]
    levels: dict[str, list[Row]] = {}
    if any(row["step"] or row["culprit"] for row in rows):
        frame = night.session.frame("FROM _ways_down($1)", json.dumps(asked))
        levels = frame.rows_by_key("finding_id", named=True)
    for card, row in zip(cards, rows, strict=True):
        card.way_down = levels.get(row["finding_id"], [])
        phase, bootstraps = phase_of(card.status, card.reported), card.status.cohort.bootstraps
        own = [each for each in bootstraps.rows if each["id"] == row["cluster_id"]]
        if phase and own and not phase.is_step:
            level = {"level": "phase", "name": words.phase(phase), "outcome": None}
            times = {
                "seconds": bootstraps.among(own).median_s(phase),
                "usual_s": card.status.cohort.usual_s(phase),
            }
            card.way_down.insert(0, row | level | times)


def _failures(night: Night) -> tuple[list[Failure], list[Failure]]:
    """The failed builds, and the crashes outside them. Each in the order of the jobs."""
    clusters = night.failed_clusters
    # Of a build's clusters, the latest in which a server crashed, else the latest.
    shown = sorted(clusters, key=lambda row: row["run_id"] is None)
    cluster_ids = {row["build_id"]: row["id"] for row in reversed(shown)}
    builds = _by_cohort(night.failed_builds())
    crashes = _by_cohort(row for row in clusters if not row["has_failed"])
    return (
        [
            Failure(status, row, cluster_ids.get(row["build_id"]))
            for status in night.statuses
            for row in builds.get(status.name, [])
        ],
        [
            Failure(status, row, row["id"])
            for status in night.statuses
            for row in crashes.get(status.name, [])
        ],
    )


def _latest_clusters(night: Night) -> list[Cluster]:
    latest = _by_cohort(night.session.frame("FROM _latest_clusters").to_dicts())
    return [
        Cluster(status, row["cluster_id"], row["total_s"])
        for status in night.statuses
        for row in latest.get(status.name, [])[: None if status.is_young else 1]
    ]


def _add_waterfalls(
    night: Night, cards: list[Card], failures: list[Failure], clusters: list[Cluster]
) -> None:
    examples = [
        card
        for card in cards
        if card.reported.row["run_id"] and card.reported.finding.finding != "no_runs"
    ]
    examples = _fairly(examples, _WATERFALLS)
    others: list[Failure | Cluster] = [
        *_fairly([failure for failure in failures if failure.cluster_id], _WATERFALLS),
        *clusters,
    ]
    waterfalls = Waterfalls(
        night.session,
        [*(each.reported.row["run_id"] for each in examples), *(str(x.cluster_id) for x in others)],
    )
    for card in examples:
        marked = phase_of(card.status, card.reported)
        marked = None if marked and marked.is_step else marked
        run_id = card.reported.row["run_id"]
        card.waterfall = waterfalls.of(run_id, card.status, marked, has_causes=False)
    for each in others:
        each.waterfall = waterfalls.of(str(each.cluster_id), each.status)


def _by_cohort(rows: Iterable[Row]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in rows:
        found.setdefault(row["cohort"] or "", []).append(row)
    return found


def _by_job(items: Sequence[OfAJob]) -> dict[str, list[OfAJob]]:
    found: dict[str, list[OfAJob]] = {}
    for item in items:
        found.setdefault(item.status.name, []).append(item)
    return found


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bootlake.output.report", "."),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    functions: list[Callable[..., object]] = [counted, day, place, remarks]
    environment.globals |= {function.__name__: function for function in functions}
    environment.globals |= {"charts": charts, "words": words}
    environment.globals |= {"KIND_IN_WORDS": KIND_IN_WORDS, "TROUBLES": TROUBLES}
    environment.filters |= {"whole": _whole, "prose": _prose}
    return environment


def _shown(value: object) -> object:
    """A float is a place in a chart: the templates put every figure into words themselves."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else words.told_apart(visible(str(value)), (), _LONGEST_TEXT)


def _whole(text: str) -> Markup:
    """For a path or a command, which is of no use once it is cut."""
    return escape(visible(text))


def _prose(text: str) -> Markup:
    """A sentence of ours, in which backticks mark code."""
    if "`" not in text:  # one that has code is about settings, which take the full names
        text = words.with_short_names(text)
    parts = _whole(words.sentence(text)).split("`")
    if len(parts) % 2 == 0:
        return Markup("`").join(parts)
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(each) if n % 2 else each for n, each in enumerate(parts))

"""The report as one HTML page: the jobs, the findings, what failed, and the rest of each job."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import jinja2
import polars as pl
from markupsafe import Markup

from bootlake.check.finding import Reported, counted, place
from bootlake.check.verdict import CheckResult, remarks
from bootlake.output.report import charts, words
from bootlake.output.report.waterfalls import Waterfall, Waterfalls
from bootlake.output.statuses import KIND_IN_WORDS, Status, most_pressing, phase_of
from bootlake.query import catalogue
from bootlake.query.session import Session
from bootlake.schema import Row
from bootlake.terminal import visible

# Together these keep the page under 3 MB for 50 jobs.
_CARDS, _CHARTS, _DOTS, _DOTS_IN_A_CHART = 300, 100, 15_000, 2_000
_FAILED_BUILDS, _CRASHES = 1_000, 50
_WATERFALLS = 12  # of the findings, as many of what failed, and as many of the other jobs
_LONGEST_TEXT = 400
_EVERY_ROW = 2**31 - 1  # as `top`: a limit on the fleet would let one job crowd the others out


@dataclass
class Card:
    status: Status
    reported: Reported
    history: charts.History | None = None
    waterfall: Waterfall | None = None


@dataclass
class Failure:
    """A recent build that failed or, outside one, a server that crashed."""

    status: Status
    row: Row
    cluster_id: str | None
    waterfall: Waterfall | None = None


OfAJob = TypeVar("OfAJob", Card, Failure)


def html(session: Session, result: CheckResult, statuses: Sequence[Status]) -> str:
    cards = [Card(*each) for each in most_pressing(statuses, _CARDS)]
    charted = _fairly(cards, _CHARTS)
    for card in charted:
        most_dots = min(_DOTS // len(charted), _DOTS_IN_A_CHART)
        end = session.selection.recent_end
        card.history = charts.history(card.status, card.reported, end, most_dots)
    all_builds, all_crashes = _failures(session, statuses)
    builds, crashes = _fairly(all_builds, _FAILED_BUILDS), _fairly(all_crashes, _CRASHES)
    failures: dict[str, list[Failure]] = {}
    for failure in (*builds, *crashes):
        failures.setdefault(failure.status.name, []).append(failure)
    latest = _add_waterfalls(session, statuses, cards, [*builds, *crashes])
    inputs = session.frame("FROM _failed_inputs")
    template = _environment().get_template("report.html.j2")
    return template.render(
        result=result,
        selection=session.selection,
        remarks_on_all=remarks(result.not_judged_anywhere),
        statuses=statuses,
        cards=cards,
        failures=failures,
        more_builds=len(all_builds) - len(builds),
        more_crashes=len(all_crashes) - len(crashes),
        details={each.row["build_id"]: each.row["detail"] for each in all_builds},
        latest=latest,
        rest=_rest(session),
        other_inputs=inputs.filter(pl.col("cohort").is_null()).to_dicts(),
    )


def _fairly(items: Sequence[OfAJob], count: int) -> list[OfAJob]:
    """For where not all fit: one of each job before a second of any. They keep their order."""
    seen, turns = Counter[str](), []
    for number, item in enumerate(items):
        turns.append((seen[item.status.name], number))
        seen[item.status.name] += 1
    return [items[number] for number in sorted(number for _, number in sorted(turns)[:count])]


def _failures(session: Session, statuses: Sequence[Status]) -> tuple[list[Failure], list[Failure]]:
    """The failed builds, and the crashes outside them. Each in the order of the jobs."""
    clusters = session.frame("FROM _recent_failures")
    # Of a build's clusters, the latest in which a server crashed, else the latest.
    shown = clusters.sort(pl.col("run_id").is_null(), maintain_order=True)
    cluster_ids = dict(shown.unique("build_id", keep="first")["build_id", "id"].iter_rows())
    failed = session.run(catalogue.shipped()["failed_builds"], {"top": _EVERY_ROW})
    builds = _by_cohort(failed.filter(period="recent"))
    crashes = _by_cohort(clusters.filter(has_failed=False))
    return (
        [
            Failure(status, row, cluster_ids.get(row["build_id"]))
            for status in statuses
            for row in builds.get(status.name, [])
        ],
        [
            Failure(status, row, row["id"])
            for status in statuses
            for row in crashes.get(status.name, [])
        ],
    )


def _add_waterfalls(
    session: Session, statuses: Sequence[Status], cards: list[Card], failures: list[Failure]
) -> dict[str, Waterfall | None]:
    """Returns, by cohort, the latest bootstrap of those that have no other waterfall."""
    examples = [
        card
        for card in cards
        if card.reported.row["run_id"] and card.reported.finding.finding != "no_runs"
    ]
    examples = _fairly(examples, _WATERFALLS)
    failures = _fairly([failure for failure in failures if failure.cluster_id], _WATERFALLS)
    drawn = {each.status.name for each in examples} | {each.status.name for each in failures}
    others = [each for each in statuses if each.cohort.bootstraps.rows and each.name not in drawn]
    latest = {
        each.name: (each.cohort.bootstraps.rows[-1]["id"], each) for each in others[:_WATERFALLS]
    }
    waterfalls = Waterfalls(
        session,
        [
            *(card.reported.row["run_id"] for card in examples),
            *(str(failure.cluster_id) for failure in failures),
            *(cluster_id for cluster_id, _ in latest.values()),
        ],
    )
    for card in examples:
        marked = phase_of(card.status, card.reported)
        marked = None if marked and marked.is_step else marked
        card.waterfall = waterfalls.of(card.reported.row["run_id"], card.status, marked)
    for each in failures:
        each.waterfall = waterfalls.of(str(each.cluster_id), each.status)
    return {name: waterfalls.of(*own) for name, own in latest.items()}


def _rest(session: Session) -> dict[str, dict[str, list[Row]]]:
    """By query and cohort, the rows that are folded away."""
    canned = catalogue.shipped()
    frames = {
        "time_spent": session.run(canned["time_spent"]),
        "causes": session.run(canned["causes"]),
        "api_latency": session.run(canned["api_latency"]),
        "webhooks": session.run(canned["webhooks"]),
        "problems": session.run(canned["problems"]),
        "slow": session.frame("FROM _slow_totals"),
    }
    return {name: _by_cohort(frame) for name, frame in frames.items()}


def _by_cohort(frame: pl.DataFrame) -> dict[str, list[Row]]:
    return frame.with_columns(pl.col("cohort").fill_null("")).rows_by_key("cohort", named=True)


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
    functions: list[Callable[..., object]] = [counted, place, remarks]
    environment.globals |= {function.__name__: function for function in functions}
    environment.globals |= {"charts": charts, "words": words, "KIND_IN_WORDS": KIND_IN_WORDS}
    return environment


def _shown(value: object) -> object:
    """A float is a place in a chart: the templates put every figure into words themselves."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else words.cut(visible(str(value)), _LONGEST_TEXT)

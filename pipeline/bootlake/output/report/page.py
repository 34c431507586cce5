"""Fill the report's templates. Every number in them is a cell, or a sum of cells, of a query."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, Protocol

import jinja2
import polars as pl
from markupsafe import Markup

from bootlake.output.formats import markdown_text, place
from bootlake.query import catalogue
from bootlake.query.session import Session
from bootlake.schema import Row
from bootlake.terminal import visible

_RUNS_SHOWN, _RUNS_SHOWN_IF_OLD, _REMARKS_SHOWN = 10, 5, 10
_MILESTONES_SHOWN, _PHASES_SHOWN, _DAYS_SHOWN, _BARS_SHOWN = 20, 18, 400, 8
_LONGEST_TEXT = 400


class CheckResult(Protocol):
    """The result of `check`. The templates read its verdict too."""

    @property
    def findings(self) -> pl.DataFrame: ...

    @property
    def remarks(self) -> list[str]: ...


def html(session: Session, check: CheckResult) -> str:
    from bootlake.output.report import charts

    def rows(name: str) -> pl.DataFrame:
        return session.run(catalogue.shipped()[name])

    def drawn(chart: Callable[..., str], *frames: pl.DataFrame) -> Markup | None:
        return Markup(chart(*frames)) if frames[0].height else None

    first = _first_part(session, check)
    timelines = session.run(catalogue.shipped("show")["timeline"], {"run_ids": list(first["runs"])})
    timelines = timelines.filter("is_landmark")
    spread = _most_reached(rows("milestone_spread"))
    trend = session.run(catalogue.shipped()["trend"], split=True)
    phases = trend.partition_by("cohort", "from_milestone", "to_milestone", as_dict=True)
    slower = check.findings.filter(finding="slower")
    trends = []
    for (cohort, start, end), days in _slower_first(phases, slower)[:_PHASES_SHOWN]:
        days = days.tail(_DAYS_SHOWN)
        steps = slower.filter(
            pl.col("cohort").eq_missing(cohort), subject=f"{start} -> {end}"
        ).select(run_date="since", change_share=pl.col("recent") / pl.col("baseline") - 1)
        trends.append((f"{start} → {end}", cohort, days, drawn(charts.trend, days, steps)))
    hooks = rows("webhooks").head(_BARS_SHOWN)["webhook"]
    timing = rows("webhook_timing").filter(pl.col("webhook").is_in(hooks.implode()))
    environment = _environment(lambda text: text, autoescape=True)
    return environment.get_template("report.html.j2").render(
        **first,
        rows=rows,
        queries=catalogue.shipped(),
        timelines=timelines,
        spread=spread,
        phase_count=len(phases),
        trends=trends,
        timing=timing,
        svg={
            "spread": drawn(charts.spread, spread),
            "slow_time": drawn(charts.shares, rows("slow_time").drop_nulls().head(_BARS_SHOWN)),
            "stalls": drawn(charts.stalls, rows("stall_timeline")),
            "leases": drawn(charts.leases, rows("lease_headroom").head(_BARS_SHOWN)),
            "webhooks": drawn(charts.webhook_timing, timing),
        },
    )


def markdown(session: Session, check: CheckResult) -> str:
    # A mention in a log line must not page anyone when the summary is posted.
    environment = _environment(
        lambda text: markdown_text(text).replace("@", "@\u200b"), autoescape=False
    )
    return environment.get_template("report.md.j2").render(**_first_part(session, check))


def _first_part(session: Session, check: CheckResult) -> dict[str, Any]:
    attention = session.run(catalogue.shipped()["attention"])
    runs: dict[str, Row] = {}
    for row in attention.iter_rows(named=True):
        if len(runs) < (_RUNS_SHOWN if row["period"] == "recent" else _RUNS_SHOWN_IF_OLD):
            runs[row["run_id"]] = row
    failed_builds = session.run(catalogue.shipped()["failed_builds"]).filter(period="recent")
    selection, remarks = session.selection, check.remarks
    return {
        "check": check,
        "remarks": remarks[:_REMARKS_SHOWN],
        "more_remarks": len(remarks[_REMARKS_SHOWN:]),
        "runs": runs,
        "more_runs": attention.height > len(runs),
        "failed_builds": failed_builds,
        "selection": selection,
        "recent_to": selection.recent_end,
    }


def _slower_first(
    phases: dict[tuple[Any, ...], pl.DataFrame], slower: pl.DataFrame
) -> list[tuple[tuple[Any, ...], pl.DataFrame]]:
    """Not all phases are drawn, so the cohorts with a slower one go first."""
    cohorts = set(slower["cohort"])
    return sorted(phases.items(), key=lambda phase: phase[0][0] not in cohorts)


def _most_reached(spread: pl.DataFrame) -> pl.DataFrame:
    """Older runs are drawn only where there is neither a recent one nor a baseline."""
    compared = spread.filter(pl.col("period") != "other")
    spread = compared if compared.height else spread
    reach = spread.group_by("milestone", maintain_order=True).agg(pl.col("run_count").sum())
    # One odd run's own Services would crowd out the fleet's.
    reach = reach.filter(pl.col("run_count") * 4 > pl.col("run_count").max())
    kept = reach.sort("run_count", descending=True, maintain_order=True).head(_MILESTONES_SHOWN)
    return spread.filter(pl.col("milestone").is_in(kept["milestone"].implode()))


def _environment(escape: Callable[[str], str], *, autoescape: bool) -> jinja2.Environment:
    def shown(value: object) -> object:
        if isinstance(value, Markup):
            return value
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%d %H:%M:%S}"
        if isinstance(value, float):
            return f"{value:.1g}" if 0 < abs(value) < 0.001 else f"{value:,.3f}"
        if isinstance(value, int):
            return f"{value:,}"
        text = "" if value is None else visible(str(value))
        return escape(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bootlake.output.report", "."),
        autoescape=autoescape,
        finalize=shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["counted"] = lambda n, noun: f"{n:,} {noun}{'s' * (n != 1)}"
    environment.filters["place"] = place
    environment.tests["link"] = lambda url: bool(re.match(r"https?://", url or ""))
    return environment

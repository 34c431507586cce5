"""The rules of `check`: what in the recent runs is worse than in the baseline."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bootlake.check.significance import best_rank_sum_p, fisher_p, rank_sum_p
from bootlake.query import catalogue
from bootlake.query.session import Session
from bootlake.schema import Row

ALPHA = 0.01
MIN_SLOWDOWN, MIN_SLOWDOWN_S = 1.25, 0.5
MIN_BASELINE_RUNS_FOR_MESSAGES = 10


class Finding(NamedTuple):
    finding: str
    subject: str
    values: tuple[float, float]  # of the baseline, and of the recent runs
    unit: str  # `s`, `share` of runs, or `runs`
    run_counts: tuple[int, int]  # likewise
    detail: str
    run_id: str
    seq: int | None = None  # the evidence; None for the run's last event
    p_value: float | None = None

    def row(self) -> Row:
        names = ("baseline", "recent", "baseline_run_count", "recent_run_count")
        return self._asdict() | dict(zip(names, (*self.values, *self.run_counts), strict=True))


class NotJudged(NamedTuple):
    finding: str
    reason: str


class StillSlow(NamedTuple):
    """A phase that is slower than the baseline, but no slower than it was on one of its days."""

    detail: str


Outcome = Finding | NotJudged | StillSlow


def outcomes(session: Session, budgets: Mapping[str, float]) -> Iterator[Outcome]:
    periods = {row["period"]: row for row in _rows(session, "periods")}
    baseline, recent = periods.get("baseline"), periods.get("recent")
    if not recent:
        yield _no_runs(session, baseline) if baseline else NotJudged("all", "there are no runs")
        return
    if baseline:
        yield from _fatal(baseline, recent)
        yield from _missing(session, baseline, recent)
        yield from _slower(session)
        yield from _new_messages(session, baseline["run_count"], recent["run_count"])
    else:
        yield NotJudged("all", "there is no baseline: no run is older than the recent ones")
    if budgets:
        yield from _over_budget(session, budgets)


def _rows(session: Session, name: str, **given: object) -> list[Row]:
    return session.run(catalogue.shipped("check")[name], given).to_dicts()


def _too_few(recent: int, baseline: int) -> str:
    return f"too few runs ({recent} recent, {baseline} in the baseline)"


def _no_runs(session: Session, baseline: Row) -> Finding:
    count, since = baseline["run_count"], session.selection.recent_from
    detail = f"no run has started since {since:%Y-%m-%d %H:%M} UTC; is log collection broken?"
    return Finding(
        "no_runs", "runs", (count, 0), "runs", (count, 0), detail, baseline["last_run_id"]
    )


def _fatal(baseline: Row, recent: Row) -> Iterator[Outcome]:
    bad, count = recent["fatal_count"], recent["run_count"]
    bad_before, count_before = baseline["fatal_count"], baseline["run_count"]
    if fisher_p(count, count, 0, count_before) >= ALPHA:
        yield NotJudged("fatal", _too_few(count, count_before))
    elif (p := fisher_p(bad, count, bad_before, count_before)) < ALPHA:
        detail = (
            f"{bad} of {count} recent runs ended fatally, against {bad_before} of {count_before}"
        )
        shares, counts = (bad_before / count_before, bad / count), (count_before, count)
        yield Finding(
            "fatal", "runs", shares, "share", counts, detail, recent["fatal_run_id"], p_value=p
        )


def _missing(session: Session, baseline: Row, recent: Row) -> Iterator[Outcome]:
    counts = recent["bootstrap_count"], baseline["bootstrap_count"]
    if fisher_p(counts[0], counts[0], 0, counts[1]) >= ALPHA:
        yield NotJudged("missing", _too_few(*counts))
        return
    rows = _rows(session, "reach")
    tables = [
        (
            r["recent_count"] - r["recent_reached"],
            r["recent_count"],
            r["baseline_count"] - r["baseline_reached"],
            r["baseline_count"],
        )
        for r in rows
    ]
    # Milestones with equal counts are one test, and one that every run reaches is none.
    tests = len({table for table in tables if table[0] or table[2]})
    for row, table in zip(rows, tables, strict=True):
        if table[0] and (p := fisher_p(*table) * tests) < ALPHA:
            _, count, _, count_before = table
            reached, before = row["recent_reached"], row["baseline_reached"]
            detail = (
                f"{reached} of {count} recent runs reached {row['subject']}, "
                f"against {before} of {count_before}"
            )
            shares, counts = (before / count_before, reached / count), (count_before, count)
            yield Finding(
                "missing", row["subject"], shares, "share", counts, detail, row["run_id"], p_value=p
            )


def _slower(session: Session) -> Iterator[Outcome]:
    phases = _rows(session, "durations")
    if not phases:
        yield NotJudged("slower", "the baseline's runs have no phase in common")
    unjudged = []
    for row in phases:
        counts = row["recent_count"], row["baseline_count"]
        if best_rank_sum_p(*counts) * len(phases) >= ALPHA:
            unjudged.append(row)
            continue
        p = rank_sum_p(row["rank_sum"], row["tie_sum"], *counts) * len(phases)
        before, now = row["baseline_s"], row["recent_s"]
        if p >= ALPHA or now < max(before * MIN_SLOWDOWN, before + MIN_SLOWDOWN_S):
            continue
        growth = f" (+{now / before - 1:.0%})" if before else ""
        detail = f"{row['subject']} takes {now:.1f} s, against {before:.1f} s{growth}"
        # One night's runs share their hardware's mood, so the test alone would cry wolf.
        if now > row["worst_day_s"]:
            example = row["run_id"], row["seq"]
            yield Finding(
                "slower", row["subject"], (before, now), "s", counts[::-1], detail, *example, p
            )
        else:
            yield StillSlow(detail)
    if unjudged:
        names = ", ".join(row["subject"] for row in unjudged)
        which = "" if len(unjudged) == len(phases) else f" for {names}"
        recent, baseline = (
            max(row[f"{p}_count"] for row in unjudged) for p in ("recent", "baseline")
        )
        yield NotJudged("slower", _too_few(recent, baseline) + which)


def _new_messages(session: Session, baseline: int, recent: int) -> Iterator[Outcome]:
    if baseline < MIN_BASELINE_RUNS_FOR_MESSAGES:
        yield NotJudged("new_message", _too_few(recent, baseline))
        return
    for row in session.run(catalogue.shipped()["new_messages"]).iter_rows(named=True):
        template, count = row["template"], row["run_count"]
        detail = (
            f"{count} of {recent} recent runs print a new {row['severity']} message: "
            f"{template[:200]}{'...' if len(template) > 200 else ''}"
        )
        counts, example = (baseline, recent), (row["run_id"], row["seq"])
        yield Finding("new_message", template, (0, count), "runs", counts, detail, *example)


def _over_budget(session: Session, budgets: Mapping[str, float]) -> Iterator[Outcome]:
    limits = [float(limit) for limit in budgets.values()]
    for row in _rows(session, "budgets", milestones=list(budgets), limits_s=limits):
        name, limit, count = row["subject"], row["limit_s"], row["recent_count"]
        if not count:
            yield NotJudged("budget", f"no recent run reached {name}")
        elif row["over_count"]:
            detail = (
                f"{row['over_count']} of {count} recent runs reached {name} after its budget of "
                f"{limit:g} s, the slowest at {row['worst_s']:.1f} s"
            )
            counts, example = (row["baseline_count"], count), (row["run_id"], row["seq"])
            yield Finding("budget", name, (limit, row["worst_s"]), "s", counts, detail, *example)

"""The result of `check`, and its verdict in words."""

from dataclasses import dataclass

import polars as pl

from bootlake.check.outcomes import NotJudged
from bootlake.output import junit

_HEADLINES = {
    "no_runs": "no logs arrived",
    "failing": "more builds failed",
    "fatal": "more servers crashed",
    "missing": "fewer runs reached a milestone",
    "slower": "bootstraps got slower",
    "budget": "a budget was passed",
    "new_message": "a new warning or error appeared",
}


@dataclass(frozen=True)
class CheckResult:
    findings: pl.DataFrame  # the acknowledged ones too, with their reason
    not_judged: list[NotJudged]
    recent_run_count: int
    baseline_run_count: int
    still_slow: list[str]  # phases that are slow, but have been as slow on a baseline day
    recent_fatal_count: int = 0
    recent_failed_build_count: int = 0

    @property
    def open_findings(self) -> pl.DataFrame:
        return self.findings.filter(pl.col("acknowledged").is_null())

    @property
    def ok(self) -> bool:
        return self.open_findings.is_empty()

    @property
    def verdict(self) -> str:
        recent = counted_runs(self.recent_run_count, "recent")
        runs = f"{recent} against {counted_runs(self.baseline_run_count, 'baseline')}"
        if kinds := self.open_findings["finding"].unique(maintain_order=True).to_list():
            count, news = self.open_findings.height, "; ".join(_HEADLINES[kind] for kind in kinds)
            if self.recent_run_count:
                news = news.replace(_HEADLINES["no_runs"], "a group sent no logs")
            return (
                f"{news.capitalize()}. {count} {'finding' if count == 1 else 'findings'} in {runs}."
            )
        known = f", besides {self.findings.height} acknowledged" if self.findings.height else ""
        buts = []
        if count := len(self.still_slow):
            buts.append(f"{count} phases are still slow" if count > 1 else "1 phase is still slow")
        if count := self.recent_fatal_count:
            buts.append(f"{counted_runs(count, 'recent')} ended fatally")
        if count := self.recent_failed_build_count:
            buts.append(f"{count:,} recent {'build' if count == 1 else 'builds'} failed")
        if {"all", "slower"} & {each.finding for each in self.not_judged}:
            buts.append("not everything could be judged")
        if buts:
            return f"No findings{known}, but {', and '.join(buts)}: {runs}."
        nothing = "nothing else" if known else "nothing"
        return f"No findings{known}: {nothing} got slower or broke in {runs}."

    @property
    def remarks(self) -> list[str]:
        """What is still slow; and what could not be judged, in one sentence for each reason."""
        by_reason: dict[str, list[str]] = {}
        for finding, reason in self.not_judged:
            by_reason.setdefault(reason, []).append("any change" if finding == "all" else finding)
        since = "as on an earlier day; the query change_points says since when"
        return [
            *(f"still slow: {detail}, {since}" for detail in self.still_slow),
            *(f"could not judge {', '.join(kinds)}: {why}" for why, kinds in by_reason.items()),
        ]

    def junit(self) -> bytes:
        return junit.document(self.findings, self.not_judged)


def counted_runs(count: int, period: str) -> str:
    return f"{count:,} {period} {'run' if count == 1 else 'runs'}"

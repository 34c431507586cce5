"""The finding `missing`."""

from collections.abc import Iterator

from bootlake.check.cohorts import Cohort
from bootlake.check.outcomes import ALPHA, Finding, NotJudged, Outcome, can_tell, too_few
from bootlake.check.significance import fisher_p
from bootlake.schema import Row


def missing(cohort: Cohort, baseline: Row, recent: Row) -> Iterator[Outcome]:
    """The milestones come in their usual order. What is lost with an earlier one is not named."""
    counts = recent["bootstrap_count"], baseline["bootstrap_count"]
    if not can_tell(*counts):
        yield NotJudged("missing", too_few(*counts))
        return
    # Milestones with equal counts are one test, and one that every cluster reaches is none.
    tables = {_lack_table(row, set()) for row in cohort.milestones}
    test_count = sum(1 for table in tables if table[0] or table[2])

    def is_lost(row: Row, without: set[str]) -> bool:
        table = _lack_table(row, without)
        return table[0] >= cohort.least_bad_count and fisher_p(*table) * test_count < ALPHA

    lost = [row for row in cohort.milestones if is_lost(row, set())]
    explained: set[str] = set()
    while lost:
        first, *later = lost
        explained.update(first["lacking"])
        lost = [row for row in later if is_lost(row, explained)]
        p = fisher_p(*_lack_table(first, set())) * test_count
        yield _lost_milestone(first, p, len(later) - len(lost))


def _lack_table(row: Row, without: set[str]) -> tuple[int, int, int, int]:
    """How many of how many lack a milestone, now and in the baseline, apart from some clusters."""
    lacking = set(row["lacking"])
    return (
        len(lacking - without),
        max(row["recent_count"] - len(without), len(lacking - without)),
        row["baseline_count"] - row["baseline_reached"],
        row["baseline_count"],
    )


def _lost_milestone(row: Row, p: float, follower_count: int) -> Finding:
    name, count, count_before = row["subject"], row["recent_count"], row["baseline_count"]
    reached, before = count - len(row["lacking"]), row["baseline_reached"]
    detail = (
        f"{reached} of {count} recent clusters reached {name}, against {before} of {count_before}"
    )
    if follower_count:
        detail += f"; {follower_count} more {'is' if follower_count == 1 else 'are'} lost with it"
    shares, counts = (before / count_before, reached / count), (count_before, count)
    return Finding("missing", name, shares, "share", counts, detail, row["lacking"][0], p_value=p)

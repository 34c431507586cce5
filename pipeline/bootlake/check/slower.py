"""The finding `slower`."""

from collections import Counter
from collections.abc import Iterator

from bootlake.check.outcomes import ALPHA, Finding, NotJudged, Outcome, StillSlow, too_few
from bootlake.check.significance import best_rank_sum_p, rank_sum_p
from bootlake.schema import Row

MIN_SLOWDOWN, MIN_SLOWDOWN_S = 1.25, 0.5


def slower(phases: list[Row]) -> Iterator[Outcome]:
    """The chain's phases, and then those beside it that no other slow phase accounts for."""
    if not phases:
        yield NotJudged("slower", "the baseline's runs have no phase in common")
    test_counts = Counter(row["is_side"] for row in phases)
    unjudged, slow = list[Row](), list[Row]()
    for row in phases:
        counts = row["recent_count"], row["baseline_count"]
        test_count = test_counts[row["is_side"]]
        if best_rank_sum_p(*counts) * test_count >= ALPHA:
            unjudged.append(row)
            continue
        p = rank_sum_p(row["rank_sum"], row["tie_sum"], *counts) * test_count
        before, now = row["baseline_s"], row["recent_s"]
        if p >= ALPHA or now < max(before * MIN_SLOWDOWN, before + MIN_SLOWDOWN_S):
            continue
        if not (row["is_side"] and any(_overlap(row, other) for other in slow)):
            slow.append(row)
            yield _slow_phase(row, p)
    # A milestone that only some nights have is not worth a note on the others.
    if noted := [row for row in unjudged if row["recent_count"] or not row["is_side"]]:
        names = ", ".join(row["subject"] for row in noted)
        which = "" if len(unjudged) == len(phases) else f" for {names}"
        recent = max(row["recent_count"] for row in noted)
        baseline = max(row["baseline_count"] for row in noted)
        yield NotJudged("slower", too_few(recent, baseline) + which)


def _overlap(one: Row, other: Row) -> bool:
    """Whether two phases run at the same time in the same clusters."""
    start = max(row["baseline_end_s"] - row["baseline_s"] for row in (one, other))
    end = min(row["baseline_end_s"] for row in (one, other))
    return bool(start < end) and not set(one["recent_ids"]).isdisjoint(other["recent_ids"])


def _slow_phase(row: Row, p: float) -> Finding | StillSlow:
    before, now = row["baseline_s"], row["recent_s"]
    growth = f" (+{now / before - 1:.0%})" if before else ""
    detail = f"{row['subject']} takes {now:.1f} s, against {before:.1f} s{growth}"
    # One night's runs share their hardware's mood, so the test alone would cry wolf.
    if now <= row["worst_day_s"]:
        return StillSlow(detail)
    counts, example = (row["baseline_count"], row["recent_count"]), (row["run_id"], row["seq"])
    return Finding("slower", row["subject"], (before, now), "s", counts, detail, *example, p)

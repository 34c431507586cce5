"""The finding `new_message`."""

from collections.abc import Collection, Iterator

from bootlake.check.cases import ALPHA, LEAST_BASELINE, Cases, is_one_change
from bootlake.check.cohorts import Cohort
from bootlake.check.outcomes import Finding, Outcome, shortened
from bootlake.check.rises import split

LEAST_QUIET_NIGHTS = 3


def new_messages(cohort: Cohort) -> Iterator[Outcome]:
    """The gravest come first."""
    clusters = cohort.clusters
    for row in cohort.messages:
        prints = {each["id"]: each for each in row["prints"]}
        if not (clusters.rows and (recent := clusters.among(prints, clusters.first_recent))):
            continue
        onset = min(clusters.index(row["first_night"]), clusters.first_recent)
        printers, count = clusters.among(prints, onset), len(clusters.since(onset))
        old_count = len(clusters.rows) - count
        is_first_night = onset == clusters.first_recent
        is_new = old_count >= LEAST_BASELINE if is_first_night else _stands(clusters, prints, onset)
        if is_new and not is_one_change(printers):
            example = prints[recent[0]["id"]]
            yield Finding(
                "new_message",
                row["subject"],
                (0, len(printers)),
                "runs",
                (old_count, count),
                f"{len(printers)} of {count} recent clusters print a new {row['severity']} "
                f"message: {shortened(row['subject'])}",
                example["run_id"],
                example["seq"],
                since=printers[0]["started_at"].date(),
                onset=printers[0]["night"],
                affected=printers,
            )


def _stands(clusters: Cases, printer_ids: Collection[str], onset: int) -> bool:
    """A rare message can skip the baseline's first nights by chance, and is no news for that."""
    if clusters.is_gate or not onset:
        return False
    printers = clusters.by_night(printer_ids)
    nights = split(printers.clip(max=1), clusters.counts.clip(max=1), onset)
    if nights.share == 1 and onset >= LEAST_QUIET_NIGHTS:
        return True
    return min(nights.p, split(printers, clusters.counts, onset).p) < ALPHA

"""What changed with a finding: the versions and labels that switched, or that set it apart."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from bootlake.check.finding import Finding
from bootlake.check.statistics import fisher_p
from bootlake.schema import Row

# These name a build or tell its outcome, and say nothing of how its cluster was made.
_NO_CAUSES = frozenset({"build", "url", "result", "change", "build_type", "pipeline"})
_FROM_LOGS = ("version", "host")  # where these are absent, they are unknown
_NONE = "(none)"
MOST, ALPHA = 0.8, 0.01


class Changes:
    """Of one cohort's clusters, or of its builds."""

    def __init__(self, rows: list[Row], *, is_gate: bool = False) -> None:
        self._rows, self._is_gate = rows, is_gate

    def of(self, finding: Finding) -> str | None:
        found = (
            self._switch(label, finding) or self._apart(label, finding) for label in self._values
        )
        return "; ".join(filter(None, found)) or None

    @cached_property
    def _values(self) -> dict[str, dict[int, dict[str, str]]]:
        """By label and night, the value of each cluster. Only labels that vary, `version` first."""
        labels = [json.loads(row["labels"]) for row in self._rows]
        found = {}
        for label in sorted(set().union(*labels) - _NO_CAUSES, key=lambda k: (k != "version", k)):
            by_night: defaultdict[int, dict[str, str]] = defaultdict(dict)
            for row, own in zip(self._rows, labels, strict=True):
                # Logs often come to a gate without the sidecars that give labels.
                is_bare = self._is_gate and row["period"] == "recent"
                if own.get(label) or not (label in _FROM_LOGS or is_bare):
                    by_night[row["night"]][row["id"]] = own.get(label) or _NONE
            if len({value for values in by_night.values() for value in values.values()}) > 1:
                found[label] = dict(by_night)
        return found

    @cached_property
    def _switches(self) -> dict[str, list[tuple[int, str, int, str]]]:
        return {label: list(_switches(label, nights)) for label, nights in self._values.items()}

    def _switch(self, label: str, finding: Finding) -> str | None:
        nights, near = self._values[label], []
        for last_old, old, first_new, new in self._switches[label]:
            # Where a night has one cluster, the first slow one can be mistaken by a night.
            between = [
                night
                for night in nights
                if finding.onset <= night <= last_old or first_new <= night < finding.onset
            ]
            if sum(len(nights[night]) for night in between) <= (finding.finding == "slower"):
                near.append((len(between), old, new))
        if not near:
            return None
        _, old, new = min(near)
        values = [nights.get(row["night"], {}).get(row["id"]) for row in finding.affected]
        return None if values.count(old) > len(values) / 2 else f"{label} {old} -> {new}"

    def _apart(self, label: str, finding: Finding) -> str | None:
        affected_ids, affected, others = finding.affected_ids, Counter[str](), Counter[str]()
        for night, values in self._values[label].items():
            for key, value in values.items() if night >= finding.onset else ():
                (affected if key in affected_ids else others)[value] += 1
        if not affected or not others:
            return None
        [(value, count)] = affected.most_common(1)
        table = count, affected.total(), others[value], others.total()
        test_count = len(self._values) * len(affected | others)
        is_apart = count >= MOST * affected.total() and others[value] <= others.total() / 2
        if not is_apart or fisher_p(*table) * test_count >= ALPHA:
            return None
        return "{} {} (in {} of {} affected, and {} of {} others)".format(label, value, *table)


def _switches(label: str, nights: dict[int, dict[str, str]]) -> Iterator[tuple[int, str, int, str]]:
    """The last night with one value, and the first with the next. A restless label has none."""
    usual = []
    for night, values in nights.items():
        [(value, count)] = Counter(values.values()).most_common(1)
        if count >= MOST * len(values):
            usual.append((night, value))
    found = [(*old, *new) for old, new in pairwise(usual) if old[1] != new[1]]
    mixed_count = len(nights) - len(usual)
    is_steady = len(found) + mixed_count <= max(len(nights) / 5, 1 + (len(nights) > 3))
    # A job that builds Kubernetes has a new version every night, and the pair bounds a bisection.
    is_forward = len(found) + 1 == len({value for _, value in usual}) and not mixed_count
    if is_steady or (label == "version" and is_forward):
        yield from found

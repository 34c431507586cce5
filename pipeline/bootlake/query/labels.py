"""Whether the store has the labels and values that a user has named."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches

from bootlake.errors import UsageError, did_you_mean
from bootlake.query.selection import RUN_COLUMNS, fits
from bootlake.query.session import Session
from bootlake.query.sql_files import Query

_KEYS = """
SELECT unnest(map_keys(labels)) AS name FROM stored_runs
UNION SELECT unnest(map_keys(labels)) FROM stored_builds
ORDER BY name
"""
_VALUES = """
SELECT _label(stored_runs, $1) AS name FROM stored_runs
UNION SELECT 'v1.' || minor_version FROM stored_runs WHERE $1 = 'version'
UNION SELECT labels[$1] FROM stored_builds WHERE NOT list_contains($2, $1)
ORDER BY name
"""


def check_labels(session: Session, labels: Iterable[str]) -> None:
    if asked := [label for label in labels if label not in RUN_COLUMNS]:
        known = [*RUN_COLUMNS, *(row["name"] for row in session.rows(_KEYS))]
        for label in asked:
            if label not in known:
                help = f"{did_you_mean(label, known)}the known ones are {', '.join(known)}"
                raise UsageError(f"no run has a label '{label}'", help)


def check_parameters(session: Session, query: Query, given: Mapping[str, object]) -> None:
    values = query.values(given).items()
    check_labels(session, [str(value) for parameter, value in values if parameter.type == "LABEL"])


def unknown_values(session: Session, label: str, values: Collection[str]) -> dict[str, UsageError]:
    """An error for each of these values that no run and no build in the whole store has."""
    known = _known_values(session, label) if values else []
    return {value: _unknown(label, value, known) for value in values if value not in known}


def unknown_filters(session: Session, where: Mapping[str, Sequence[str]]) -> Iterator[UsageError]:
    """An error for each value of `--where` that fits nothing in the whole store."""
    for label, patterns in where.items():
        known = _known_values(session, label)
        for pattern in patterns:
            if not any(fits(value, pattern) for value in known):
                yield _unknown(label, pattern, known)


def _known_values(session: Session, label: str) -> list[str]:
    rows = session.rows(_VALUES, label, list(RUN_COLUMNS))
    return [row["name"] for row in rows if row["name"] is not None]


def _unknown(label: str, value: str, known: list[str]) -> UsageError:
    nearest = get_close_matches(value, known, n=1, cutoff=0)
    help = f"the nearest value is '{nearest[0]}'" if nearest else None
    return UsageError(f"nothing in the store has {label}={value}", help)

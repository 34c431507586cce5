"""`bootlake.toml`."""

import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from json import detect_encoding
from pathlib import Path
from typing import Any, NamedTuple

from bootlake.errors import UsageError, cause, did_you_mean

FILE_NAME = "bootlake.toml"
LOCK_TIMEOUT_S = 3600.0
FINDINGS = ("no_runs", "fatal", "missing", "slower", "budget", "new_message")


class Acknowledgement(NamedTuple):
    finding: str
    reason: str
    subject: str = "*"  # `*` stands for any text


@dataclass(frozen=True)
class Config:
    store: Path = Path("bootlake-store")
    label_from: tuple[str, ...] = ()
    chain: tuple[str, ...] = ()
    query_folders: tuple[Path, ...] = ()
    budgets: Mapping[str, float] = field(default_factory=dict)
    acknowledged: tuple[Acknowledgement, ...] = ()


def load(path: str | os.PathLike[str] | None = None) -> Config:
    """Read `path`, else `BOOTLAKE_CONFIG`, else `bootlake.toml` here if there is one."""
    given = path or os.environ.get("BOOTLAKE_CONFIG")
    file = Path(given or FILE_NAME)
    if not given and not file.exists():
        return Config()
    try:
        # json's detection knows the encodings that Windows editors save in.
        data = file.read_bytes()
        return _checked(tomllib.loads(data.decode(detect_encoding(data))), file.parent)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {file}: {cause(error)}") from error
    except UsageError as error:
        raise UsageError(f"{file}: {error}", error.help) from None


def _checked(table: dict[str, Any], folder: Path) -> Config:
    _only(table, [each.name for each in fields(Config)], "")
    chain = tuple(name for name in _texts(table, "chain") if name != "start")
    if len(set(chain)) < len(chain) or any(name.startswith("resource:") for name in chain):
        raise UsageError("'chain' must name each milestone once, and no `resource:` milestone")
    budgets = _typed(table, "budgets", dict, {}, "a table of milestones and seconds")
    for name, limit in budgets.items():
        if isinstance(limit, bool) or not isinstance(limit, int | float) or not limit > 0:
            raise UsageError(
                f"the budget of '{name}' must be a positive number of seconds",
                'put a name with dots in quotes: "group:cilium.io" = 60',
            )
    store = _typed(table, "store", str, "", "a path")
    entries = _typed(table, "acknowledged", list, [], "a list of tables: [[acknowledged]]")
    return Config(
        store=folder / Path(store).expanduser() if store else Config.store,
        label_from=_texts(table, "label_from"),
        chain=chain,
        query_folders=tuple(folder / Path(p).expanduser() for p in _texts(table, "query_folders")),
        budgets=budgets,
        acknowledged=tuple(map(_acknowledgement, entries)),
    )


def _acknowledgement(entry: Any) -> Acknowledgement:
    if not isinstance(entry, dict) or not all(isinstance(value, str) for value in entry.values()):
        raise UsageError("each [[acknowledged]] must be a table of strings")
    _only(entry, Acknowledgement._fields, "acknowledged.")
    if entry.get("finding") not in FINDINGS:
        raise UsageError(f"'acknowledged.finding' must be one of {', '.join(FINDINGS)}")
    if not entry.get("reason", "").strip():
        raise UsageError("each [[acknowledged]] needs a 'reason'")
    return Acknowledgement(**entry)


def _only(table: dict[str, Any], known: Collection[str], prefix: str) -> None:
    for key in table:
        if key not in known:
            help = f"{did_you_mean(key, known)}the keys are {', '.join(known)}"
            raise UsageError(f"unknown key '{prefix}{key}'", help)


def _typed(table: dict[str, Any], key: str, kind: type, default: Any, expected: str) -> Any:
    if not isinstance(value := table.get(key, default), kind):
        raise UsageError(f"'{key}' must be {expected}")
    return value


def _texts(table: dict[str, Any], key: str) -> tuple[str, ...]:
    value = table.get(key, [])
    texts = tuple(value) if isinstance(value, list) else (value,)
    if not all(isinstance(text, str) for text in texts):
        raise UsageError(f"'{key}' must be a list of strings")
    return texts

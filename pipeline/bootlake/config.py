"""`bootlake.toml`."""

import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from annotated_types import Gt, Predicate

from bootlake import text
from bootlake.components import MILESTONE_FAMILIES, NO_LANDMARKS
from bootlake.errors import UsageError, cause, did_you_mean

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

FILE_NAME = "bootlake.toml"
FindingKind = Literal["no_runs", "failing", "fatal", "missing", "slower", "budget", "new_message"]
FINDINGS: tuple[str, ...] = get_args(FindingKind)
# In these, one value needs no brackets.
_LISTS = ("label_from", "chain", "query_folders", "by", "skip", "formerly")
Budgets = Mapping[str, Annotated[float, Gt(0)]]
Text = Annotated[str, Predicate(str.strip)]


@dataclass(frozen=True)
class Acknowledgement:
    finding: FindingKind
    reason: Text
    subject: str = "*"  # `*` stands for any text
    job: str = "*"
    until: date | None = None  # its last day
    up_to: Annotated[float, Gt(0)] | None = None  # seconds, or the share of clusters or builds


@dataclass(frozen=True)
class Intended:
    since: date
    reason: Text
    job: str = "*"


@dataclass(frozen=True)
class Job:
    chain: tuple[str, ...] = ()
    budgets: Budgets = field(default_factory=dict)
    done: Text | None = None
    formerly: tuple[str, ...] = ()


@dataclass(frozen=True)
class OwnMilestone:
    name: Text
    pattern: Text  # searched for in messages


@dataclass(frozen=True)
class Config:
    store: Path = Path("bootlake-store")
    label_from: tuple[str, ...] = ()
    chain: tuple[str, ...] = ()
    query_folders: tuple[Path, ...] = ()
    budgets: Budgets = field(default_factory=dict)
    acknowledged: tuple[Acknowledgement, ...] = ()
    by: tuple[str, ...] | None = None
    done: Text | None = None
    jobs: Mapping[str, Job] = field(default_factory=dict)
    milestones: tuple[OwnMilestone, ...] = ()
    skip: tuple[str, ...] = ()
    intended: tuple[Intended, ...] = ()

    @property
    def new_names(self) -> dict[str, str]:
        """For each former name of a job."""
        return {old: name for name, job in self.jobs.items() for old in job.formerly}

    def names_of(self, job: str | None) -> list[str]:
        """A setting that names a job by a former name still applies to it."""
        return [job or "", *self.jobs.get(job or "", Job()).formerly]

    def of_job(self, name: str | None) -> Job:
        """A job's own chain and `done` replace the general ones, and its budgets are added."""
        own = self.jobs.get(name or "", Job())
        return Job(own.chain or self.chain, {**self.budgets, **own.budgets}, own.done or self.done)

    @property
    def named_milestones(self) -> set[str]:
        jobs = map(self.of_job, (None, *self.jobs))
        return {name for job in jobs for name in (*job.chain, *job.budgets, job.done) if name}


_TABLES = {
    "acknowledged": Acknowledgement,
    "intended": Intended,
    "jobs": Job,
    "milestones": OwnMilestone,
}


def find(path: str | os.PathLike[str] | None = None) -> Path | None:
    """`path`, else `BOOTLAKE_CONFIG`, else `bootlake.toml` here if there is one."""
    given = path or os.environ.get("BOOTLAKE_CONFIG")
    file = Path(given or FILE_NAME)
    return file if given or file.exists() else None


def load(path: str | os.PathLike[str] | None = None) -> Config:
    if not (file := find(path)):
        return Config()
    try:
        table = tomllib.loads(text.decoded(file.read_bytes()))
        config = _validated(table)
        if any("\0" in str(each) for each in (config.store, *config.query_folders)):
            raise UsageError("a path cannot hold a NUL")
        _check_milestones(config.milestones)
        _check_former_names(config.jobs)
        return replace(
            config,
            store=file.parent / config.store.expanduser() if table.get("store") else Config.store,
            chain=_phase_ends(config.chain),
            jobs={n: replace(job, chain=_phase_ends(job.chain)) for n, job in config.jobs.items()},
            query_folders=tuple(file.parent / each.expanduser() for each in config.query_folders),
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"cannot read {file}: {cause(error)}") from error
    except UsageError as error:
        raise UsageError(f"{file}: {error}", error.help) from None


def _validated(table: dict[str, Any]) -> Config:
    from pydantic import TypeAdapter, ValidationError  # late: only a settings file needs it
    from pydantic_core import to_json

    table = _with_lists(table)
    if isinstance(jobs := table.get("jobs"), dict):
        table["jobs"] = {n: _with_lists(j) if isinstance(j, dict) else j for n, j in jobs.items()}
    try:
        # As JSON, a string is a path and an array is a tuple, but "3" is still no number.
        return TypeAdapter(Config).validate_json(to_json(table), strict=True, extra="forbid")
    except ValidationError as error:
        raise _in_our_words(error.errors()) from None


def _with_lists(table: dict[str, Any]) -> dict[str, Any]:
    return table | {key: [table[key]] for key in _LISTS if isinstance(table.get(key), str)}


def _in_our_words(errors: list["ErrorDetails"]) -> UsageError:
    """A misspelt key is also a missing one, so unknown keys are reported first."""
    error = min(errors, key=lambda each: each["type"] != "unexpected_keyword_argument")
    keys = [key for key in error["loc"] if isinstance(key, str)]
    name = ".".join(keys)
    if error["type"] == "unexpected_keyword_argument":
        known = [each.name for each in fields(_TABLES[keys[0]] if keys[1:] else Config)]
        help = f"{did_you_mean(keys[-1], known)}the keys are {', '.join(known)}"
        if keys[0] == "jobs" and isinstance(error["input"], dict):
            help += '; put a name with dots in quotes: [jobs."e2e-1.30"]'
        return UsageError(f"unknown key '{name}'", help)
    if error["type"] == "predicate_failed" and keys[-1] == "done":
        return UsageError(f"'{name}' must name a milestone")
    if error["type"] in ("missing", "predicate_failed"):
        return UsageError(f"each [[{keys[0]}]] needs a '{keys[-1]}'")
    if keys[-1] in ("since", "until"):
        return UsageError(f"'{name}' must be a day", f"write it like {keys[-1]} = 2026-07-31")
    if keys[-2:-1] == ["budgets"]:
        return UsageError(
            f"the budget of '{keys[-1]}' must be a positive number of seconds",
            'put a name with dots in quotes: "group:cilium.io" = 60',
        )
    expected = error["msg"].replace("Input should be", "must be").replace("an object", "a table")
    return UsageError(f"'{name}' {expected.removeprefix('Input ')}")


def _phase_ends(chain: tuple[str, ...]) -> tuple[str, ...]:
    ends = tuple(name for name in chain if name != "start")
    if len(set(ends)) < len(ends) or any(name.startswith(NO_LANDMARKS) for name in ends):
        barred = " or ".join(f"`{prefix}`" for prefix in NO_LANDMARKS)
        raise UsageError(f"'chain' must name each milestone once, and no {barred} milestone")
    return ends


def _check_former_names(jobs: Mapping[str, Job]) -> None:
    olds = [old for job in jobs.values() for old in set(job.formerly)]
    for old in olds:
        if olds.count(old) > 1:
            raise UsageError(
                f"'{old}' is the former name of two jobs", "only one can go on from it"
            )
        if old in jobs:
            raise UsageError(
                f"'{old}' is a former name, and still has [jobs.{old}]",
                "move its settings, and any names before it, to the job's new name",
            )


def _check_milestones(milestones: tuple[OwnMilestone, ...]) -> None:
    taken = {"start", *(each.family for each in MILESTONE_FAMILIES)}
    counts = Counter(each.name for each in milestones)
    for each in milestones:
        if each.name.partition(":")[0] in taken or counts[each.name] > 1:
            raise UsageError(
                f"the milestone '{each.name}' needs a name of its own",
                f"bootlake's own start with {', '.join(sorted(taken))}",
            )
    if milestones:
        _check_patterns(milestones)


def _check_patterns(milestones: tuple[OwnMilestone, ...]) -> None:
    import duckdb  # it will run them, and Python's `re` has another syntax

    with duckdb.connect() as connection:
        for each in milestones:
            try:
                connection.execute("SELECT regexp_matches('', ?)", [each.pattern])
            except duckdb.Error as error:
                raise UsageError(
                    f"the pattern of the milestone '{each.name}' is not valid: {error}",
                    "it is a regular expression in RE2's syntax; put a \\ before ( [ or +",
                ) from None

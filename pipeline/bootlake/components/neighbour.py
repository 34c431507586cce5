"""The components whose logs lie beside the API server's. Their runs are in `component_logs`."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from bootlake import schema
from bootlake.components import clocks
from bootlake.components.component import Component, Deriver, Parser, Refusal, is_helper, log_name
from bootlake.components.distinct import detached, per_distinct
from bootlake.components.messages import CUT, meanings, milliseconds, without_specs
from bootlake.components.rules import is_fatal
from bootlake.masking import MASK

if TYPE_CHECKING:
    from bootlake.wrappers.families import Family, Source

_HARMLESS_STARTS = re.compile(rb"previous terminated container|^(?:type|node)=")  # auditd's
_HOSTS = re.compile("k3s|k0s|kube|rke2")  # the programs that can have one inside
_JOURNAL = re.compile(r"/(?:journal(?:ctl)?\.(?:log|txt)|syslog(?:\.txt)?|messages)(?:\.gz)?$")
# From one of these on, a message has a pod, a container's environment, or a command.
_DUMP = (
    r'(?s)((?-u:\b)(?:[Ee]nvs?|[Aa]rgs|[Cc]ommand|[Cc]md|execCommand|[Ss]pec|config)\\*"?[:=] ?)'
    r'\\*[\[{<&("].*'
    r"|(?:&|v1\.)(?:Pod|PodSpec|Container|ContainerConfig|Probe|ExecAction)\{.*|Container \{Name:.*"
    r"|with (?:config|command) [\[{&].*|[Ll]ifecycle hook \(\[.*|ExecSync \w+ '.*"
    r"|command '.*|environment variable \S*=.*"
)
# A join token, and the query of the address to which a registry sends a pull.
_TOKEN = r'(?-u:\b)[a-z0-9]{6}\.[a-z0-9]{16}(?-u:\b)|((?i:signature|credential|token)=)[^\s&"\\]+'
# What a probe has printed, unless the kubelet itself made the request.
_OUTPUT, _OWN_OUTPUT = r'(?s)( output=)["<].*', r' output="(?:Get \\"|HTTP probe failed|dial tcp)'

kind, attrs = pl.col("kind"), pl.col("attrs")


class Neighbour(Component):
    runs, name_column = schema.COMPONENT_LOGS, "log_name"

    program_names: re.Pattern[str]  # is searched for in the name of a container or file
    least_bytes = 0  # a smaller file with no record is not worth a warning

    @property
    def is_own(self) -> pl.Expr:
        return pl.col("component") == self.name

    def owns_program(self, name: str) -> bool | None:
        return True if self.program_names.search(name) and not is_helper(name) else None

    def owns_path(self, path: str) -> bool | None:
        return self.owns_program(log_name(path))

    def refusals(
        self, families: Sequence["Family"], read: Collection[str], lack: str
    ) -> dict[str, Refusal]:
        """For the families that are not among those `read`. It never quotes a file."""
        newest = (family.newest for family in families)
        return {s.source_id: self._refusal(s, lack) for s in newest if s.source_id not in read}

    def _refusal(self, source: "Source", lack: str) -> Refusal:
        file = source.file
        if not file.size:
            return Refusal("it is empty", listed=file.named)
        if source.content and source.content.cut_off:
            lack = "the compressed file is cut off before its first record"
        if file.named:
            return Refusal(lack, "failed")
        # A pod's description has the component's name too, but ends in `.txt`.
        is_log = self.owns_path(file.path) and ".log" in file.path.rpartition("/")[2]
        if (
            is_log
            and file.size > self.least_bytes
            and not _HARMLESS_STARTS.search(source.head.partition(b"\n")[0])
        ):
            return Refusal(lack, "damaged")
        return Refusal(lack, listed=False)


class LineLog(Neighbour):
    """A log of lines that rules give a meaning to. A process opens at the kind `version`."""

    events = schema.COMPONENT_EVENTS
    is_local_time = ~pl.col("format").is_in(["json", "zap"])

    # Without this pattern, the lines are klog's. With it, they can be zap's JSON too. Its groups
    # are `time`, `message`, and perhaps `level` and some whose names start with `caller`.
    line: str | None = None
    line_format = "text"  # their value of `format`
    duration_keys: tuple[str, ...] = ()  # the pairs in which any message can report a duration
    # If it stands for several programs: their names, and what only each has in `caller] message`.
    programs: ClassVar[Mapping[str, str]] = {}

    @property
    def is_own(self) -> pl.Expr:
        return pl.col("component").is_in(list(self.programs) or [self.name])

    def program_named(self, name: str) -> str:
        """Whose a log is that does not show it, by the name of its container or file."""
        return self.name

    def kept(self, messages: pl.Series) -> pl.Series:
        """What of each message may be stored."""
        return without_specs(messages)

    def with_fields(self, records: pl.DataFrame) -> pl.DataFrame:
        """Take apart what the group `message` of `line` has matched."""
        return records

    def with_printed_times(self, records: pl.DataFrame) -> pl.DataFrame:
        """What klog's records show of their year and zone."""
        return clocks.with_printed_times(records)

    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        from bootlake.components.processes import ProcessParser

        return ProcessParser(self, year, zone)

    def deriver(self) -> Deriver:
        def subject(name: str) -> pl.Expr:
            return pl.when(kind == name).then("subject")

        member = pl.when(kind == "version").then(attrs.map.get("name"))
        timed = pl.when(pl.col("format") != "bare").then("ts")
        shutdowns = [rule.kind for rule in self.rules if rule.ends_run == "shutdown"]
        fatal = pl.when(is_fatal(self.rules)).then(pl.lit("fatal"))
        end_kind = fatal.when(kind.is_in(shutdowns)).then(pl.lit("shutdown"))
        of_event = {
            "version": subject("version"),
            "host": pl.coalesce(member, subject("member_name")),
            "started_at": timed,
            "ended_at": timed,
            "end_kind": end_kind.otherwise(pl.lit("unknown")),
        }
        # Of the ends, the worst comes first in the alphabet.
        firsts = pl.col("version", "host", "started_at").first(ignore_nulls=True)
        return Totals(self.events, of_event, [firsts, pl.max("ended_at"), pl.min("end_kind")])

    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        meant = per_distinct(events["message"], lambda texts: meanings(texts, self.rules))
        meant = meant.drop("attrs") if self.line else meant
        return self.with_pairs(events.with_columns(meant))

    def with_pairs(self, events: pl.DataFrame) -> pl.DataFrame:
        """Add what `attrs` say to what the rules have found in the messages."""
        reported = pl.coalesce(*map(attrs.map.get, self.duration_keys), pl.lit(None, pl.String))
        return events.with_columns(
            kind.cast(pl.String), duration_ms=pl.coalesce(milliseconds(reported), "duration_ms")
        )


class NodeLog(LineLog):
    """The log of a program that runs on every node, and that is handed the specs of all pods."""

    cost = 1.5
    least_bytes = 200  # collectors ask every node for every unit, and save any answer

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        """In a journal, any program can quote it."""
        program = names[0]
        may_be_own = not program or self.owns_program(program) or _HOSTS.search(program)
        return bool(may_be_own) and super().recognises(text, names)

    def to_fetch(self, paths: Sequence[str]) -> list[str]:
        """Its own files; and a node's whole journal, unless its kubelet's log lies beside that."""
        folders = {path.rpartition("/")[0] for path in paths if "/kubelet." in path}
        journals = (
            x for x in filter(_JOURNAL.search, paths) if x.rpartition("/")[0] not in folders
        )
        return [*filter(self.owns_path, paths), *journals]

    def kept(self, messages: pl.Series) -> pl.Series:
        cut = without_specs(messages).str.replace(_DUMP, f"${{1}}{CUT}")
        cut = cut.zip_with(cut.str.contains(_OWN_OUTPUT), cut.str.replace(_OUTPUT, f"${{1}}{CUT}"))
        return cut.str.replace_all(_TOKEN, f"${{1}}{MASK}")


class Totals:
    """The deriver of a table from which no other derives."""

    def __init__(
        self, table: schema.Table, of_event: Mapping[str, pl.Expr], of_log: Sequence[pl.Expr]
    ) -> None:
        """`of_log` sums up the columns `of_event`, and then its own results."""
        self._table, self._of_event = table, of_event
        self._of_log = [*of_log, pl.sum("event_count")]
        self._totals: list[pl.DataFrame] = []

    def add(self, events: pl.DataFrame) -> dict[schema.Table, pl.DataFrame]:
        events = self._table.conform(events)
        facts = events.select("log_id", **self._of_event, event_count=1)
        self._totals.append(detached(facts.group_by("log_id").agg(self._of_log)))
        return {self._table: events}

    def catch_up(self) -> dict[schema.Table, pl.DataFrame]:
        return {}

    def finish(self) -> tuple[dict[schema.Table, pl.DataFrame], pl.DataFrame]:
        return {}, pl.concat(self._totals).group_by("log_id").agg(self._of_log)

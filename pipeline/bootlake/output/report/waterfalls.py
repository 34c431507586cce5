"""One bootstrap on a time axis: its phases beside the usual ones, its nodes, and its troubles."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from bootlake.check.chain import Bootstraps, Phase
from bootlake.check.cohorts import Cohort
from bootlake.check.finding import counted
from bootlake.output.report import words
from bootlake.output.report.charts import Mark, time_ticks
from bootlake.output.statuses import Status
from bootlake.query.session import Session
from bootlake.schema import Row

_PHASES_SHOWN, _NODES_SHOWN = 30, 7
_STARTS_SHOWN = 30  # of a crash loop, besides its last
_RESOLUTION = 100  # of the axis. Marks that are closer together are drawn as one.
_LONGEST_AXIS = 3  # times what the phases need: a log can go on for hours
_NO_TRACES = "Slow requests would not show: that takes --v=2 or an audit log."
_DELAYS = """
SELECT cluster_id, from_milestone, to_milestone, duration_s, cause, culprit, certainty, evidence
FROM _delays WHERE cause != 'unknown' AND list_contains($1::VARCHAR[], cluster_id)
"""


class Trouble(NamedTuple):
    lane: str | None
    noun: str


TROUBLES = {
    "request": Trouble("slow requests", "slow request"),
    "stall": Trouble("stalls", "stall"),
    "webhook": Trouble("webhook failures", "failed call"),
    "etcd": Trouble("etcd's warnings", "warning"),
    "address": Trouble(None, "address"),
}


class Bar(NamedTuple):
    start_s: float
    end_s: float
    kind: str  # its class in the style sheet


@dataclass
class Lane:
    name: str
    bars: list[Bar] = field(default_factory=list)
    figure: str = ""
    usual: str = ""
    note: str = ""
    is_marked: bool = False


@dataclass
class Waterfall:
    first_run: Row
    phases: list[Lane]
    others: list[Lane]
    ticks: list[Mark]
    notes: list[str]
    happenings: list[Row]  # the rows of `_troubles`, in the order of their ends

    def count(self, what: str) -> int | str:
        number = sum(row["what"] == what for row in self.happenings)
        is_unseen = what in ("request", "stall") and _NO_TRACES in self.notes
        return "not logged" if is_unseen else number

    @property
    def end_s(self) -> float:
        return self.ticks[-1].at


class Waterfalls:
    """Those of the clusters that have one of the given runs."""

    def __init__(self, session: Session, run_ids: Collection[str]) -> None:
        def rows(text: str, ids: Collection[str]) -> dict[str, list[Row]]:
            frame = session.frame(text, list(ids))
            return frame.rows_by_key("cluster_id", named=True)

        self._servers = rows("FROM _servers($1::VARCHAR[])", run_ids)
        self._troubles = rows("FROM _troubles($1::VARCHAR[])", self._servers)
        self._delays = rows(_DELAYS, self._servers)
        self._cluster_ids = {r["run_id"]: key for key, own in self._servers.items() for r in own}

    def of(
        self, run_id: str, status: Status, marked: Phase | None = None, *, has_causes: bool = True
    ) -> Waterfall | None:
        """`marked` is the phase of a finding. A card gives its one cause itself."""
        if not (cluster_id := self._cluster_ids.get(run_id)):
            return None
        servers, phases, notes = self._servers[cluster_id], [], []
        logged_s = max(server["to_s"] for server in servers)
        cohort = status.cohort
        if own := [row for row in cohort.bootstraps.rows if row["id"] == cluster_id]:
            # Where a server died, its last words say why a phase never ended.
            has_crash = any(server["last_words"] for server in servers)
            causes = {
                Phase(row["from_milestone"], row["to_milestone"]): _why(row)
                for row in self._delays.get(cluster_id, [])
                if has_causes and not (has_crash and row["duration_s"] is None)
            }
            phases = list(
                _phase_lanes(cohort, cohort.bootstraps.among(own), marked, causes, logged_s)
            )
        else:
            notes.append("Its logs do not show the cluster being made, so it has no phases here.")
        if (left_out := len(phases) - _PHASES_SHOWN) > 0:
            phases = _most_telling(phases)
            notes.append(f"{counted(left_out, 'short phase')} not drawn.")
        ticks = time_ticks(_axis_s(phases, servers, logged_s), most=5)
        lanes = list(_node_lanes(servers))
        if (left_out := len(lanes) - _NODES_SHOWN) > 0:
            notes.append(f"{counted(left_out, 'more node')} not drawn.")
        troubles = self._troubles.get(cluster_id, [])
        lanes = [*lanes[:_NODES_SHOWN], *_trouble_lanes(troubles, ticks[-1].at)]
        notes += _absences(servers, troubles)
        in_order = sorted(troubles, key=lambda row: row["to_s"])
        return Waterfall(servers[0], phases, lanes, ticks, notes, in_order)


def _why(delay: Row) -> str:
    cause = words.cause(delay["cause"], delay["culprit"])
    return f"Cause: {cause} ({delay['certainty']}). {delay['evidence']}"


def _phase_lanes(
    cohort: Cohort,
    bootstrap: Bootstraps,
    marked: Phase | None,
    causes: dict[Phase, str],
    logged_s: float,
) -> Iterator[Lane]:
    """The usual bootstrap is the usual time of each phase, one after the other."""
    chain, usual_ends = cohort.chain.phases, {"start": 0.0}
    # A phase beside the chain is drawn only if there is something to say of it.
    for phase in dict.fromkeys([*chain, *([marked] if marked else []), *causes]):
        lane = Lane(words.phase(phase), is_marked=phase == marked)
        if (usual_s := cohort.usual_s(phase)) is not None:
            if phase.start not in usual_ends:
                usual_ends[phase.start] = cohort.usual_s(Phase("start", phase.start)) or 0
            usual_ends.setdefault(phase.end, end_s := usual_ends[phase.start] + usual_s)
            lane.bars.append(Bar(usual_ends[phase.start], end_s, "usual"))
            lane.usual = words.duration(usual_s)
        lane.figure, bar = _passage(bootstrap, phase, chain, logged_s)
        lane.bars += [bar] if bar else []
        lane.note = causes.get(phase, "")
        yield lane


def _passage(
    bootstrap: Bootstraps, phase: Phase, chain: Sequence[Phase], logged_s: float
) -> tuple[str, Bar | None]:
    start_s, end_s = (bootstrap.median_s(Phase("start", milestone)) for milestone in phase)
    if start_s is not None and end_s is not None and end_s >= start_s:
        return words.duration(end_s - start_s), Bar(start_s, end_s, "own")
    if end_s is not None:  # its beginning is missing, or came later
        return "no start" if start_s is None else "out of order", Bar(end_s, end_s, "own")
    if start_s is None:
        return "not begun", None
    later = chain[chain.index(phase) + 1 :] if phase in chain else ()
    went_on = (bootstrap.median_s(Phase("start", each.end)) or 0 for each in later)
    until_s = min((each for each in went_on if each > start_s), default=logged_s)
    return "no end logged", Bar(start_s, until_s, "endless")


def _most_telling(phases: list[Lane]) -> list[Lane]:
    def weight(place: int) -> tuple[bool, float]:
        lane = phases[place]
        return lane.is_marked, max((bar.end_s - bar.start_s for bar in lane.bars), default=0)

    kept = sorted(range(len(phases)), key=weight)[-_PHASES_SHOWN:]
    return [phases[place] for place in sorted(kept)]


def _axis_s(phases: list[Lane], servers: list[Row], logged_s: float) -> float:
    """Far enough for the phases, and for a crash or an endless phase unless that squeezes them."""
    bars = [bar for lane in phases for bar in lane.bars]
    needed_s = max((bar.end_s for bar in bars if bar.kind != "endless"), default=0) or logged_s
    wanted = [bar.end_s for bar in bars] + [each["to_s"] for each in servers if each["last_words"]]
    return min(max([needed_s, *wanted]), _LONGEST_AXIS * needed_s)


def _node_lanes(servers: list[Row]) -> Iterator[Lane]:
    by_node: dict[str, list[Row]] = {}
    for server in servers:
        by_node.setdefault(server["node"] or "", []).append(server)
    for node, runs in by_node.items():
        lane = Lane(f"node {node}" if node else "server")
        for run in [*runs[:-1][:_STARTS_SHOWN], runs[-1]]:
            lane.bars.append(Bar(run["from_s"], run["to_s"], "node"))
            if run["last_words"]:
                lane.bars.append(Bar(run["to_s"], run["to_s"], "crash"))
        version = words.version(runs[0]["version"] or "")
        lane.figure = counted(len(runs), "start") if len(runs) > 1 else version
        if crashed := [run for run in runs if run["last_words"]]:
            after = words.duration(max(crashed[-1]["to_s"], 0))
            lane.note = f"Ended at {after} with: {crashed[-1]['last_words']}"
        yield lane


def _trouble_lanes(troubles: list[Row], axis_s: float) -> Iterator[Lane]:
    for what, own in groupby(troubles, lambda row: row["what"]):
        rows, (name, noun) = list(own), TROUBLES[what]
        if not name:
            continue
        shown = [row for row in rows if row["from_s"] <= axis_s]
        lane = Lane(
            name, _merged(shown, what, axis_s / _RESOLUTION), counted(len(shown), noun.split()[-1])
        )
        if later := len(rows) - len(shown):
            lane.figure = (
                f"{len(shown):,}, and {later:,} later" if shown else f"{later:,}, all later"
            )
        worst = max(rows, key=lambda row: row["to_s"] - row["from_s"])
        if took_s := worst["to_s"] - worst["from_s"]:
            lane.note = f"The longest took {words.duration(took_s)}: {worst['detail']}"
        else:
            lane.note = f"The first: {worst['detail']}"
        yield lane


def _merged(rows: list[Row], kind: str, gap_s: float) -> list[Bar]:
    bars: list[Bar] = []
    for row in rows:
        if bars and row["from_s"] <= bars[-1].end_s + gap_s:
            bars[-1] = bars[-1]._replace(end_s=max(bars[-1].end_s, row["to_s"]))
        else:
            bars.append(Bar(row["from_s"], row["to_s"], kind))
    return bars


def _absences(servers: list[Row], troubles: list[Row]) -> list[str]:
    """An empty lane is good news only if there is a log that would have filled it."""
    components, found = servers[0]["components"], {row["what"] for row in troubles}
    shows_requests = "audit" in components or any(each["traces_logged"] for each in servers)
    sentences = {
        "request": "No slow request was logged." if shows_requests else _NO_TRACES,
        "webhook": "No failed webhook call was logged.",
        "etcd": "etcd logged no warning." if "etcd" in components else "etcd's log was not read.",
    }
    return [sentence for what, sentence in sentences.items() if what not in found]

"""Settle a worker's output against the store. Only the holder of the lock can know who wins."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from bootlake.ingest import removal
from bootlake.ingest.copies import Copy, run_name, with_best_evidence
from bootlake.ingest.summary import Failure, Summary
from bootlake.ingest.tasks import Staged, Twin
from bootlake.read.entries import is_gone
from bootlake.schema import COPIES, RECORD_TABLES, RUNS, SOURCES, STREAMS, Row
from bootlake.store.transaction import Transaction

_OUTCOMES = ("added", "replaced", "corrected", "unchanged")  # a run is reported under its first
_IN_A_FAMILY = "it has the same bytes as a file that was read with its rotated files"


class Committer:
    def __init__(self, transaction: Transaction, *, force: bool) -> None:
        self._store, self._force = transaction, force
        self._summary = Summary()
        self._outcomes: dict[str, str] = {}

    def note_unchanged(self, streams: pl.DataFrame) -> None:
        self._summary.skipped += int(streams["skipped_count"].sum())
        self._outcomes |= dict.fromkeys(streams["run_ids"].explode().drop_nulls(), "unchanged")

    def commit(self, staged: Staged) -> None:
        run_ids = {run_id for source in staged.sources for run_id in source["run_ids"]}
        ledger = self._store.lookup(COPIES, "run_id", run_ids)
        pruned = set() if self._force else set(ledger.filter("pruned")["run_id"])
        stored = ledger.join(
            self._store.lookup(RUNS, "run_id", ledger["run_id"].to_list()).drop("path"), "run_id"
        )
        held = {row["run_id"]: Copy.of_row(row) for row in stored.iter_rows(named=True)}
        rivals: dict[str, list[Copy]] = {}
        for copy in [*staged.copies, *(c for twin in staged.twins for c in _copies_in(twin, held))]:
            if copy.run_id not in pruned:
                rivals.setdefault(copy.run_id, []).append(copy)
        winners = {run_id: self._winner(held.get(run_id), new) for run_id, new in rivals.items()}
        doubles = self._doubles_of_rotated_files(staged, winners)
        winners = {run_id: copy for run_id, copy in winners.items() if run_id not in doubles}

        self._swap_rows(staged, winners, held)
        self._write_runs(winners, held, rivals)
        removal.remove_runs(self._store, self._outgrown(winners, run_ids))
        kept = (removal.without_runs(source, pruned, None) for source in staged.sources)
        kept = (source and removal.without_runs(source, doubles, _IN_A_FAMILY) for source in kept)
        self._write_sources([source for source in kept if source], staged.streams)
        self._write_streams(staged.streams)
        self._outcomes = dict.fromkeys(pruned, "unchanged") | self._outcomes
        self._store.commit()

    def summary(self) -> Summary:
        seen = pl.col("run_id").is_in(pl.Series(list(self._outcomes), dtype=pl.String).implode())
        runs = self._store.read(RUNS, seen, ["run_id", "year_from"])
        counts = Counter(map(self._outcomes.get, runs["run_id"]))
        pruned = (
            self._store.read(COPIES, seen & pl.col("pruned"), ["run_id"])
            if len(runs) < len(self._outcomes)
            else ()
        )
        return replace(
            self._summary,
            added=counts["added"],
            replaced=counts["replaced"],
            corrected=counts["corrected"],
            unchanged=counts["unchanged"],
            pruned=len(pruned),
            year_from_mtime=int((runs["year_from"] == "mtime").sum()),
            failures=sorted(self._summary.failures),
        )

    def _winner(self, held: Copy | None, new: list[Copy]) -> Copy:
        best = min(new, key=lambda copy: (copy.rank, copy.group is None))
        if held is None or best.rank < held.rank:
            return best
        if best.rank[:3] == held.rank[:3] and best.path != held.path and is_gone(held.path):
            return best  # it was moved or compressed, and findings must name a file that opens
        # An equal rank means the same path. Its bytes may differ, and then so may line numbers.
        again = best.rank == held.rank and (self._force or best.source_ids != held.source_ids)
        return best if again else held

    def _doubles_of_rotated_files(self, staged: Staged, winners: dict[str, Copy]) -> set[str]:
        """Alone, a link to a family's newest file looks like a fragment, whichever comes first."""
        arrived = {digest for stream in staged.streams for digest in stream["family_digests"]}
        lone = self._store.lookup(COPIES, "digest", arrived)["run_id"].to_list()
        stored = self._store.lookup(RUNS, "run_id", lone).filter(pl.col("start_kind") == "fragment")
        outdone = {run_id for run_id in stored["run_id"] if run_id not in winners}
        removal.remove_runs(self._store, outdone, _IN_A_FAMILY)
        fragments = [
            c for c in winners.values() if c.digest and c.facts.get("start_kind") == "fragment"
        ]
        if not fragments:
            return set()
        families = self._store.read(STREAMS, pl.col("family_digests").is_not_null())
        digests = arrived | set(families["family_digests"].explode())
        doubles = {copy.run_id for copy in fragments if copy.digest in digests}
        removal.remove_runs(
            self._store,
            self._store.lookup(RUNS, "run_id", doubles)["run_id"].to_list(),
            _IN_A_FAMILY,
        )
        return doubles

    def _swap_rows(self, staged: Staged, winners: dict[str, Copy], held: dict[str, Copy]) -> None:
        """Put the staged rows of the winners in the place of the stored rows of the losers."""
        replaced = [
            run_id for run_id in held if run_id in winners and winners[run_id].group is not None
        ]
        for table in RECORD_TABLES:
            self._store.delete(table, "run_id", replaced)
        for group, parts in enumerate(staged.groups):
            own = [copy for copy in staged.copies if copy.group == group]
            losers = [copy.run_id for copy in own if winners.get(copy.run_id) is not copy]
            self._store.add(parts)
            if len(losers) == len(own):
                self._store.drop(parts)
                continue
            for table in RECORD_TABLES:
                self._store.delete(table, "run_id", losers, among=parts)

    def _write_runs(
        self, winners: dict[str, Copy], held: dict[str, Copy], rivals: dict[str, list[Copy]]
    ) -> None:
        changed: list[Copy] = []
        moves = []
        for run_id, winner in winners.items():
            old, final = held.get(run_id), winner
            if old or len(rivals[run_id]) > 1:
                final = with_best_evidence(winner, [*filter(None, [old]), *rivals[run_id]])
                relocated = old and winner.group is None and winner.source_ids != old.source_ids
                if relocated or (final.year, final.utc_offset_s) != (
                    winner.year,
                    winner.utc_offset_s,
                ):
                    source_id = winner.source_ids[0] if relocated else None
                    moves.append(
                        (
                            run_id,
                            final.year - winner.year,
                            winner.utc_offset_s,
                            final.utc_offset_s,
                            source_id,
                        )
                    )
            if final != old:
                changed.append(final)
            outcome = _outcome(old, final, self._force)
            self._outcomes[run_id] = min(
                outcome, self._outcomes.get(run_id, outcome), key=_OUTCOMES.index
            )
        if moves:
            from bootlake.ingest.rebuilding import Correction, correct

            facts = correct(self._store, [Correction(*move) for move in moves])
            changed = [replace(copy, facts=facts.get(copy.run_id, copy.facts)) for copy in changed]
        rows = [copy.row() for copy in changed]
        self._store.upsert(RUNS, rows)
        self._store.upsert(COPIES, rows)

    def _outgrown(self, winners: dict[str, Copy], present: set[str]) -> list[str]:
        """A log that was read before its first records were all there had another id."""
        starts = {(copy.path, copy.first_clock): copy.timed_count for copy in winners.values()}
        earlier = self._store.lookup(COPIES, "path", {path for path, _ in starts})
        earlier = earlier.select("run_id", "path", "first_clock", "timed_count").filter(
            earlier["pruned"].not_()
        )
        return [
            run_id
            for run_id, path, clock, count in earlier.iter_rows()
            if run_id not in present and count < starts.get((path, clock), 0)
        ]

    def _write_sources(self, sources: list[Row], streams: list[Row]) -> None:
        paths = {row["path"] for row in (*sources, *streams)}
        old = {
            row["source_id"]: row for row in self._store.lookup(SOURCES, "path", paths).to_dicts()
        }
        now, changed = datetime.now(UTC).replace(tzinfo=None), {}
        for source in sources:
            before = old.pop(source["source_id"], None)
            if source["status"] == "failed":
                known = before is not None and before["status"] == "failed"
                self._summary.failures.append(Failure(source["path"], source["reason"], known))
            elif source["status"] == "ok" and (source["reason"] or source["bad_byte_count"]):
                replaced = (
                    source["bad_byte_count"]
                    and f"{source['bad_byte_count']} invalid bytes are replaced"
                )
                self._summary.warnings.append(
                    (source["path"], "; ".join(filter(None, [source["reason"], replaced])))
                )
            if before and (_same(before, source) or (before["run_ids"] and not source["run_ids"])):
                continue  # unchanged; or read before, when it was named, and its events are stored
            changed[source["source_id"]] = source | {"ingested_at": now}
        # What a path held earlier keeps its row for as long as stored events come from it.
        their_runs = {run_id for row in old.values() for run_id in row["run_ids"] or ()}
        needed = set(self._store.lookup(COPIES, "run_id", their_runs)["source_ids"].explode())
        self._store.delete(SOURCES, "source_id", old.keys() - needed)
        self._store.upsert(SOURCES, list(changed.values()))

    def _write_streams(self, streams: list[Row]) -> None:
        self._summary.skipped += sum(stream["skipped_count"] for stream in streams)
        stored = self._store.lookup(STREAMS, "path", [stream["path"] for stream in streams])
        old = {row["path"]: row for row in stored.to_dicts()}
        self._store.upsert(STREAMS, [s for s in streams if not _same(old.get(s["path"], {}), s)])


def _copies_in(twin: Twin, held: dict[str, Copy]) -> list[Copy]:
    """Of a stored copy, a twin is the equal; of one that has lost, it only brings labels."""
    source, labels = twin.source, dict(sorted(twin.labels.items()))
    return [
        replace(
            held[run_id],
            run_name=run_name(twin.name, nth),
            path=source["path"],
            source_ids=[source["source_id"]],
            timed_count=held[run_id].timed_count if held[run_id].digest == source["digest"] else 0,
            labels=labels,
            label_origins=dict.fromkeys(labels, str(source["path"])),
        )
        for nth, run_id in enumerate(source["run_ids"])
        if run_id in held
    ]


def _outcome(old: Copy | None, new: Copy, force: bool) -> str:
    if old is None:
        return "added"
    if new.group is not None and (force or new.rank[:3] != old.rank[:3] or new.path == old.path):
        return "replaced"
    same = (old.year, old.utc_offset_s, old.labels) == (new.year, new.utc_offset_s, new.labels)
    return "unchanged" if same else "corrected"


def _same(stored: Row, new: Row) -> bool:
    return bool(stored) and all(
        (stored[name] or None) == (value or None)
        for name, value in new.items()
        if name != "ingested_at"
    )

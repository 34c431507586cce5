"""The API server's audit log."""

import re
from collections.abc import Sequence
from datetime import tzinfo

import polars as pl

from bootlake import schema
from bootlake.components.audit.sharing import split
from bootlake.components.component import Deriver, Parser
from bootlake.components.neighbour import Neighbour, Totals


class Audit(Neighbour):
    name = "audit"
    cost = 0.5  # so its batches are twice as large, which saves 14% of wall time
    events, time_column = schema.REQUESTS, "received_at"

    more_markers = (b"audit.k8s.io/",)
    # minikube's section `Audit` is its command history, and Gatekeeper has a pod `audit`.
    program_names = re.compile(
        r"^audit(?:-\d[\dT.-]*)?\.|(?:kube|apiserver)[-_]audit|^audit-logs?$"
    )
    split = staticmethod(split)

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        return False  # `split` has taken its lines

    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        from bootlake.components.audit.parser import AuditParser

        return AuditParser(self)

    def deriver(self) -> Deriver:
        received = pl.col("received_at")
        took = pl.duration(microseconds=(pl.col("duration_ms").fill_null(0) * 1000).round())
        of_event = {"started_at": received, "ended_at": received + took}
        return Totals(self.events, of_event, [pl.min("started_at"), pl.max("ended_at")])

    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        return events

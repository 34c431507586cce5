"""The API server's audit log."""

import re
from collections.abc import Sequence
from datetime import tzinfo

import polars as pl

from bootlake import schema
from bootlake.components.component import Deriver, Parser
from bootlake.components.neighbour import Neighbour


class Audit(Neighbour):
    name = "audit"
    cost = 0.5  # so its batches are twice as large, which saves 14% of wall time
    events, time_column = schema.REQUESTS, "received_at"
    is_own = pl.col("component") == name

    markers = (b"audit.k8s.io/",)
    # minikube's section `Audit` is its command history, and Gatekeeper has a pod `audit`.
    program_names = re.compile(
        r"^audit(?:-\d[\dT.-]*)?\.|(?:kube|apiserver)[-_]audit|^audit-logs?$"
    )

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        return False  # `split` has taken its lines

    def split(self, text: bytes) -> tuple[bytes, bytes] | None:
        from bootlake.components.audit.sharing import split

        return split(text)

    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        from bootlake.components.audit.parser import AuditParser

        return AuditParser(self)

    def deriver(self) -> Deriver:
        from bootlake.components.audit.deriver import AuditDeriver

        return AuditDeriver()

"""The logs of kube-controller-manager and kube-scheduler."""

import re
from collections.abc import Sequence
from datetime import tzinfo

import polars as pl

from bootlake.components.component import Parser
from bootlake.components.controllers.rules import MARKERS, SIGNATURES
from bootlake.components.names import telling_parts
from bootlake.components.neighbour import Neighbour

_SIGNATURE = re.compile("|".join(SIGNATURES.values()).encode())
# These print the same messages, or quote them.
_LOOKALIKES = re.compile("cloud-controller|cluster-policy|kubelet|k3s|kubelite")


class Controllers(Neighbour):
    name = "controllers"
    is_own = pl.col("component").is_in(list(SIGNATURES))
    is_local_time = pl.col("format") == "klog"

    markers = MARKERS
    program_names = re.compile(r"kube[-_]?(?:controller[-_]?manager|scheduler)")

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        if any(_LOOKALIKES.search(telling_parts(name)[-1]) for name in names):
            return False
        return super().recognises(text, names) and bool(_SIGNATURE.search(text))

    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        from bootlake.components.controllers.parser import ControllersParser

        return ControllersParser(self, year, zone)

    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        from bootlake.components.controllers.parser import meanings
        from bootlake.components.klog.distinct import per_distinct

        return events.with_columns(per_distinct(events["message"], meanings))

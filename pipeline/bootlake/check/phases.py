"""A cohort's phases, as tables with a row for each cluster and a column for each phase."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bootlake.check.significance import Flags, Floats, Integers
from bootlake.check.slowdowns import History
from bootlake.schema import Row


@dataclass(frozen=True)
class Phases:
    clusters: list[Row]  # in the order of time
    ends: list[tuple[str, str]]  # where each phase begins and ends
    in_chain: Flags
    seconds: Floats  # NaN where a cluster lacks the phase
    ends_s: Floats  # when it ended
    passages: pl.DataFrame

    @classmethod
    def of(cls, clusters: list[Row], passages: pl.DataFrame) -> "Phases":
        phases = passages.unique("to_milestone", keep="first", maintain_order=True)
        ids = pl.DataFrame({"id": [row["id"] for row in clusters]}, {"id": pl.String})
        cells = passages.join(ids.with_row_index("row"), "id").join(
            phases.select("to_milestone").with_row_index("column"), "to_milestone"
        )
        seconds, ends_s = np.full((2, len(clusters), phases.height), np.nan)
        places = cells["row"].to_numpy(), cells["column"].to_numpy()
        seconds[places], ends_s[places] = cells["duration_s", "elapsed_s"].to_numpy().T
        ends = phases["from_milestone", "to_milestone"].rows()
        return cls(clusters, ends, ~phases["is_side"].to_numpy(), seconds, ends_s, passages)

    @property
    def nights(self) -> Integers:
        return np.array([row["night"] for row in self.clusters], dtype=np.int64)

    def history(self, columns: list[int]) -> History:
        return History(self.seconds[:, columns], self.nights, self.in_chain[columns])

    def name(self, column: int) -> str:
        return " -> ".join(self.ends[column])

    def end_event(self, row: int, column: int) -> tuple[str, int]:
        passage = self.passages.filter(
            id=self.clusters[row]["id"], to_milestone=self.ends[column][1]
        )
        return passage["run_id"].item(), passage["seq"].item()

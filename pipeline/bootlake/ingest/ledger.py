"""What became of each file of a task."""

from collections.abc import Sequence

import polars as pl

from bootlake.ci.build import Build, with_result
from bootlake.components.component import Found, Refusal
from bootlake.facts import builds
from bootlake.ingest.options import Options
from bootlake.ingest.tasks import Input, KnownFile, StagedBuilds
from bootlake.schema import BUILD_FOLDERS, FLAG, INPUTS, INTEGER, SOURCES, TEXT, Row
from bootlake.wrappers.families import Family, Source

_FILES = {
    **{name: SOURCES.schema[name] for name in SOURCES.schema if name != "ingested_at"},
    "input": TEXT,  # the signature of the input that holds it
    "name": TEXT,
    "is_rotated": FLAG,  # it was read with other files
    "is_known": FLAG,  # it was not parsed, because its bytes are known
    "is_listed": FLAG,  # it gets a row in `sources`
    "is_damaged": FLAG,  # it was skipped, and the user is warned
    "is_understood": FLAG,  # it has been read to its end, and its runs are all that it has
}
_SHARES = {"source_id": TEXT, "run_id": TEXT, "record_count": INTEGER, "bare_count": INTEGER}


class Ledger:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._files: list[Row] = []
        self._labels: list[tuple[str, str, str]] = []
        self._shares = [pl.DataFrame(schema=_SHARES)]
        self._notes = [pl.DataFrame(schema={"family": TEXT, "note": TEXT})]
        self._folders: list[Row] = []
        self._folder_of: dict[str, str] = {}
        self._warnings: dict[str, tuple[str, str]] = {}

    def add_build(self, build: Build) -> None:
        self._warnings |= {path: (path, why) for path, why in build.damage.items()}
        if build.path is None:
            return
        given = self._options.labels_of(build.path + "/")
        # What the user calls the job must not change which build this is.
        names = given | build.labels
        if build_id := builds.id_of(names.get("job"), names.get("build")):
            labels = build.folder_labels | given
            own = {"build_id": build_id, "build": names["build"], "labels": labels}
            self._folders.append(vars(build) | own)

    def add_refused(self, holder: Input, family: Family, refusal: Refusal) -> None:
        if damage := family.build.damage.get(family.newest.file.path):
            refusal = Refusal(damage)
        outcome = {
            "status": "failed" if refusal.status == "failed" else "skipped",
            "reason": refusal.reason,
            "is_listed": refusal.listed,
            "is_damaged": refusal.status == "damaged",
            "is_understood": refusal.voids_runs,
        }
        self._files += [_row(holder, family, source) | outcome for source in family.sources]

    def add_known(self, holder: Input, family: Family, known: KnownFile) -> None:
        own = _row(holder, family, family.newest)
        self._files.append(
            known.source | own | {"wrapper": known.source["wrapper"], "is_known": True}
        )
        self._add_labels(family)

    def add_parsed(self, holder: Input, family: Family) -> None:
        for source in family.sources:
            counts = {"record_count": 0, "bare_count": 0, "bad_byte_count": source.bad_bytes}
            reason = {"reason": "; ".join(source.notes) or None}
            self._files.append(_row(holder, family, source) | counts | reason)
        self._add_labels(family)

    def add_found(self, found: Found) -> None:
        shares = found.shares.join(found.runs, "copy", maintain_order="left")
        self._shares.append(shares.select(list(_SHARES)))
        self._notes.append(found.notes)

    def files(self) -> pl.DataFrame:
        """One row for each file: the columns of `sources`, and the others of `_FILES`."""
        shares = pl.concat(self._shares, how="vertical_relaxed").group_by("source_id")
        totals = shares.agg(
            pl.sum("record_count", "bare_count"),
            run_ids=pl.col("run_id").unique(maintain_order=True),
        )
        notes = pl.concat(self._notes).group_by(source_id="family").agg("note")
        reason = pl.concat_str(
            "reason", pl.col("note").list.join("; "), separator="; ", ignore_nulls=True
        )
        return (
            pl.DataFrame(self._files, _FILES)
            .update(totals, "source_id")
            .join(notes, "source_id", "left", maintain_order="left")
            .with_columns(reason=reason.replace("", None))
            .drop("note")
        )

    def labels(self) -> pl.DataFrame:
        """One row for each label of each family: `path`, `key` and `value`."""
        return pl.DataFrame(
            self._labels, dict.fromkeys(("path", "key", "value"), TEXT), orient="row"
        )

    def builds(self) -> StagedBuilds:
        return StagedBuilds(BUILD_FOLDERS.frame(self._folders), self._folder_of, self._warnings)

    def _add_labels(self, family: Family) -> None:
        path, build = family.newest.file.path, family.build
        given = self._options.labels_of(path)
        self._labels += [
            (path, key, value) for key, value in with_result(build.folder_labels | given).items()
        ]
        if build.path is not None:
            self._folder_of[path] = build.path
        for key, value in given.items():
            if key not in self._options.labels and build.labels.get(key, value) != value:
                warning = (
                    f"a label pattern gives {key}={value}, which overrides the sidecar's "
                    f"{key}={build.labels[key]}; take that group out of the pattern to keep it"
                )
                self._warnings.setdefault(key, (path, warning))


def input_rows(inputs: Sequence[Input], files: pl.DataFrame, options: Options) -> pl.DataFrame:
    """What the store is to remember of each input, to pass it by while it stays as it is."""
    status = pl.col("status")
    is_unread = (status == "failed") | pl.col("is_damaged")

    def by_input(rows: pl.DataFrame, **totals: pl.Expr) -> pl.DataFrame:
        return rows.group_by(signature="input").agg(**totals)

    totals = [
        by_input(files, skipped_count=(status == "skipped").sum(), failed=is_unread.any()),
        by_input(files.drop_nulls("run_ids").explode("run_ids"), run_ids=pl.col("run_ids")),
        by_input(files.filter("is_rotated", status == "ok"), family_digests=pl.col("digest")),
    ]
    rows = pl.DataFrame(
        {
            "path": [each.files[-1].path for each in inputs],
            "signature": [each.signature for each in inputs],
            "time_options": options.about_reading,
        }
    )
    for total in totals:
        rows = rows.join(total, "signature", "left", maintain_order="left")
    # An archive can be empty.
    return INPUTS.conform(
        rows.with_columns(pl.col("skipped_count").fill_null(0), pl.col("failed").fill_null(False))
    )


def _row(holder: Input, family: Family, source: Source) -> Row:
    file = source.file
    return {
        "source_id": source.source_id,
        "path": file.path,
        "bytes": file.size,
        "modified_at": file.modified_at,
        "digest": source.digest,
        "wrapper": source.wrapper,
        "status": "ok",
        "input": holder.signature,
        "name": file.name,
        "is_rotated": len(family.sources) > 1,
        "is_known": False,
        "is_listed": True,
        "is_damaged": False,
        "is_understood": True,
    }

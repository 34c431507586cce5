"""Batches: their size changes no row, and a fault in one file costs no other."""

import gzip
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootlake import Lake
from bootlake.components.apiserver import parser, runs
from bootlake.read import content as reading
from logs import DATA, SAMPLES, SERVING, TEXTS, flattened, log, sample, write
from stores import bootlake, content, ingested, rows, table
from wrapping import cri


def test_fault_of_the_parser_costs_one_file(lake, monkeypatch):
    def records(excerpts, meanings, real=parser.records):
        if any(b"poison" in excerpt.text for excerpt in excerpts):
            raise ValueError("unforeseen")
        return real(excerpts, meanings)

    monkeypatch.setattr(parser, "records", records)
    summary = lake.ingest(SAMPLES, write("a.log", log((1, "poison"))))
    assert (summary.added, summary.failed) == (5, 1)
    lake.verify()


@settings(max_examples=5)
@given(
    name=st.sampled_from([name for name in TEXTS if name != "verbose"]),
    form=st.sampled_from(
        [str.encode, lambda text: flattened(text).encode(), lambda text: cri(text, 150)]
    ),
    batch_bytes=st.integers(1500, 15_000),
    chunk_bytes=st.integers(17_000, 30_000),
)
def test_excerpts_give_the_rows_of_the_whole(name, form, batch_bytes, chunk_bytes):
    path = write(Path(tempfile.mkdtemp(dir=".")) / "a.log", form(TEXTS[name]))
    whole, excerpts = Lake(path.parent / "whole"), Lake(path.parent / "excerpts")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "MAX_PREAMBLE_RECORDS", 4)  # or every record would wait to the end
        whole.ingest(path)
        patch.setattr(reading, "CHUNK_BYTES", chunk_bytes)
        excerpts.ingest(path, batch_bytes=batch_bytes)
    assert rows(excerpts, tables=("sources",)) == rows(whole, tables=("sources",))
    assert rows(excerpts) == rows(whole)


def test_rows_do_not_depend_on_the_number_of_threads(lake):
    inputs = (SAMPLES, DATA / "recorded")
    lake.ingest(*inputs)
    threads = os.environ | {"POLARS_MAX_THREADS": "4"}
    assert bootlake("ingest", *inputs, "--store", "threaded", env=threads).returncode == 0
    assert rows(Lake("threaded")) == rows(lake)


def test_an_excerpt_for_every_record():
    text = (
        log((1, "W a\n b"), (9, "x")) + "Flag --a has been deprecated, b\n" + log((20, "y"), pid=2)
    )
    text += "".join(TEXTS["lines"].splitlines(keepends=True)[108:122])
    assert content(ingested(text, batch_bytes=1)) == content(ingested(text))


def test_long_preamble_across_excerpts():
    text = TEXTS["lines"] + "\n" + TEXTS["verbose"] * 2
    assert content(ingested(text, batch_bytes=20_000)) == content(ingested(text))


def test_large_file_that_fails_halfway_leaves_no_row(lake, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 20_000)
    write("logs/a/kube-apiserver.log", sample(2))
    long_log = log(*((second, SERVING) for second in range(9000)), pid=2).encode()
    write("logs/b/kube-apiserver.log", gzip.compress(long_log) + b"\x1f\x8b is no gzip member")
    write("logs/c/kube-apiserver.log", sample(3))
    summary = lake.ingest("logs", batch_bytes=100_000, jobs=1)
    assert [Path(failure.path).parent.name for failure in summary.failures] == ["b"]
    assert table(lake, "events").height == 177 + 152
    lake.verify()

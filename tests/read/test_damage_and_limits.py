"""Files that are cut off, damaged or over a limit."""

import gzip
import random

import pytest

from logs import log, recording, sample, write
from stores import ingested, sizes, table
from wrapping import cri, each_line, tar, zipped


@pytest.mark.parametrize("container", ["gzip", "zstd", "xz"])
def test_cut_off_compressed_file_keeps_what_can_be_read(container):
    from wrapping import PACKINGS

    packed = PACKINGS[container](recording("v1.30.3-v4-short").encode())
    lake = ingested(packed[: len(packed) * 3 // 4])
    (source,) = table(lake, "sources").to_dicts()
    assert source["status"] == "ok" and "cut off" in source["reason"]
    assert 500 < source["record_count"] < 2085


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_cut_off_archive_keeps_its_first_members(lake, mode):
    noise = random.Random(1).randbytes(90_000)
    packed = tar({"a.log": sample(2).encode(), "b.bin": noise, "c.log": b"x"}, mode)
    summary = lake.ingest(write("x.tar", packed[:-40_000]))
    assert sizes(lake) == [177]
    assert "cut off" in summary.failures[0].reason


def nested(depth):
    return zipped({"in": nested(depth - 1)}) if depth else log().encode()


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (lambda: gzip.compress(log((1, "x" * (33 << 20))).encode(), 1), {}, "limit of 32 MiB"),
        (lambda: gzip.compress(cri(log((1, "x" * (33 << 20))), 1 << 20), 1), {}, "limit of 32 MiB"),
        (lambda: gzip.compress(b"\0" * (3 << 20)), {"max_file_bytes": 1 << 20}, "limit of 1 MiB"),
        (lambda: nested(4), {}, "more than 3 deep"),
        (lambda: bytes(range(256)) * 9, {}, "binary"),
        (lambda: b"Error: no such pod\n", {}, "no such pod"),
        (lambda: b"\x1f\x8bnot gzip at all", {}, "cannot be read"),
        (lambda: b"PK\x03\x04 not a zip", {}, "damaged archive"),
        (lambda: each_line(lambda line, _: f'1,"{line}"')(log()).encode(), {}, "no known wrapper"),
    ],
    ids=range(9),
)
def test_bad_file_fails_with_its_cause_and_costs_no_other(lake, data, options, words):
    write("logs/a/kube-apiserver.log", data())
    write("logs/b/kube-apiserver.log", sample(2))
    summary = lake.ingest("logs/a/kube-apiserver.log", "logs/b", **options)
    assert (summary.added, summary.failed) == (1, 1)
    assert words in summary.failures[0].reason
    assert words in lake.query("ingest_problems")["reason"].item()


def test_archives_three_deep_are_read():
    assert sizes(ingested(nested(3))) == [3]

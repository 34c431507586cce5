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


def test_bad_file_fails_with_its_cause_and_costs_no_other(lake):
    long_line = log((1, "x" * (33 << 20)))
    cases = [
        (gzip.compress(long_line.encode(), 1), "limit of 32 MiB"),
        (gzip.compress(cri(long_line, 1 << 20), 1), "limit of 32 MiB"),
        (gzip.compress(b"\0" * (41 << 20), 1), "limit of 40 MiB"),
        (nested(4), "more than 3 deep"),
        (bytes(range(256)) * 9, "binary"),
        (b"Error: no such pod\n", "no such pod"),
        (b"\x1f\x8bnot gzip at all", "cannot be read"),
        (b"PK\x03\x04 not a zip", "damaged archive"),
        (each_line(lambda line, _: f'1,"{line}"')(log()), "no known wrapper"),
    ]
    paths = [write(f"logs/{n}/kube-apiserver.log", data) for n, (data, _) in enumerate(cases)]
    write("logs/sound/kube-apiserver.log", sample(2))
    summary = lake.ingest(paths, "logs/sound", max_file_bytes=40 << 20)
    assert (summary.added, summary.failed) == (1, len(cases))
    listed = lake.query("ingest_problems").sort("path")["reason"]
    for (_, words), failure, reason in zip(cases, sorted(summary.failures), listed, strict=True):
        assert words in failure.reason and words in reason


def test_archives_three_deep_are_read():
    assert sizes(ingested(nested(3))) == [3]

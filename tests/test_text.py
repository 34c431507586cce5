"""Bytes to text."""

import pytest

from bootlake.read import content as reading
from bootlake.text import decoded
from logs import TEXTS, log
from stores import each_ingested, ingested, misread, table
from wrapping import ENCODINGS, PACKINGS


def test_invalid_bytes_are_replaced_and_counted():
    lake = ingested(log((1, "a@@b \ufffd")).encode().replace(b"@", b"\xff"))
    assert table(lake, "events")["message"][-1] == "a\ufffd\ufffdb \ufffd"
    assert table(lake, "sources")["bad_byte_count"].item() == 2


def test_latin_1_keeps_microseconds():
    text = 'Trace[7]: "Get" (started: 2026-05-28 10:00:00 +0000 UTC m=+1) (total time: 1s):\n'
    text += "Trace[7]: [250µs] [250µs] a"
    assert (
        table(ingested(log((1, text)).encode("latin-1")), "trace_steps")["duration_ms"].item()
        == 0.25
    )


@pytest.mark.parametrize("forms", [PACKINGS, ENCODINGS], ids=["packing", "encoding"])
def test_every_packing_and_encoding_gives_the_same_rows(forms):
    of_text = {name: lambda text, own=own: own(text.encode()) for name, own in forms.items()}
    assert misread(of_text, TEXTS["old"]) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_small_file_is_the_same_text_in_each_encoding(encoding):
    assert decoded("SELECT 'µs → 😀'".encode(encoding)) == "SELECT 'µs → 😀'"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_character_that_is_split_between_chunks(encoding, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 1001)
    lake = ingested(log((1, "😀" * 2000)).encode(encoding))
    assert table(lake, "events")["message"][-1] == "😀" * 2000


def test_padding_is_not_taken_for_a_wide_encoding():
    paddings = [b"\0", b"\0" * 2, b"\0" * 3, b"\0" * 4097, b"\n" + b"\0" * 99]
    files = (each + log((1, "5 µs"), pid=pid).encode() for pid, each in enumerate(paddings))
    for own in each_ingested(files):
        assert table(own, "events")["message"].to_list()[1::2] == ["Version: v1.30.3", "5 µs"]


def test_wide_file_that_is_cut_inside_a_character():
    lake = ingested(log((1, "abc")).encode("utf-16")[:-3])
    assert table(lake, "events")["message"][-1] == "ab\ufffd"
    assert table(lake, "sources")["bad_byte_count"].item() == 1

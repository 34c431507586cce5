"""What must hold for any input. Seeded, so that a failure can be repeated."""

import tempfile
from functools import cache
from pathlib import Path

import polars as pl
import pytest
from bootlake.components.apiserver import preamble
from hypothesis import given, settings
from hypothesis import strategies as st

from bootlake import Lake
from bootlake.read import content as reading
from logs import HEADER, flattened, log, recording, sample, write
from stores import content, ingested, rows, table
from wrapping import CONTAINERS, ENCODINGS, WRAPPERS, as_bytes, cri

TEXTS = {
    "lines": sample(2),
    "flat": sample(4),
    "restart": recording("v1.30.3-restart"),
    "old": recording("v1.18.8-default"),
    "panic": recording("v1.18.8-etcd-down"),
    "json": recording("v1.20.3-json"),
    "verbose": recording("v1.34.3-v2"),
}


@cache
def clean(name):
    return content(ingested(TEXTS[name]))


@pytest.mark.parametrize("name", ["lines", "flat"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_every_wrapper_gives_the_same_rows(wrapper, name):
    assert content(ingested(WRAPPERS[wrapper](TEXTS[name]))) == clean(name)


@pytest.mark.parametrize(
    "form", [*CONTAINERS.values(), *ENCODINGS.values()], ids=[*CONTAINERS, *ENCODINGS]
)
def test_every_container_and_encoding_gives_the_same_rows(form):
    assert content(ingested(form(TEXTS["old"].encode()))) == clean("old")


@settings(max_examples=40)
@given(
    *(st.sampled_from(list(each)) for each in (("lines", "flat"), WRAPPERS, ENCODINGS, CONTAINERS))
)
def test_wrappers_encodings_and_containers_combine(name, wrapper, encoding, container):
    data = CONTAINERS[container](ENCODINGS[encoding](as_bytes(WRAPPERS[wrapper](TEXTS[name]))))
    assert content(ingested(data)) == clean(name)


@settings(max_examples=20)
@given(
    name=st.sampled_from([name for name in TEXTS if name != "verbose"]),
    form=st.sampled_from(
        [str.encode, lambda text: flattened(text).encode(), lambda text: cri(text, 150)]
    ),
    piece_bytes=st.integers(1500, 15_000),
    chunk_bytes=st.integers(17_000, 30_000),
)
def test_pieces_give_the_rows_of_the_whole(name, form, piece_bytes, chunk_bytes):
    path = write(Path(tempfile.mkdtemp(dir=".")) / "a.log", form(TEXTS[name]))
    whole, pieces = Lake(path.parent / "whole"), Lake(path.parent / "pieces")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preamble, "MAX_PREAMBLE_RECORDS", 4)  # or every record would wait to the end
        whole.ingest(path)
        patch.setattr(reading, "CHUNK_BYTES", chunk_bytes)
        pieces.ingest(path, batch_bytes=piece_bytes)
    assert rows(pieces, tables=("sources",)) == rows(whole, tables=("sources",))
    assert rows(pieces) == rows(whole)


def test_a_piece_for_every_record():
    text = (
        log((1, "W a\n b"), (9, "x")) + "Flag --a has been deprecated, b\n" + log((20, "y"), pid=2)
    )
    text += "".join(TEXTS["lines"].splitlines(keepends=True)[108:122])
    assert content(ingested(text, batch_bytes=1)) == content(ingested(text))


def test_long_preamble_across_pieces():
    text = TEXTS["lines"] + "\n" + TEXTS["verbose"] * 2
    assert content(ingested(text, batch_bytes=20_000)) == content(ingested(text))


LINES = st.one_of(
    st.sampled_from(
        sorted(
            {line for text in TEXTS.values() for line in text.split("\n")[::3] if len(line) < 600}
        )
    ),
    st.sampled_from(
        ["", " ", "\tat x", "panic: boom", "Error: no", "[-]ping failed", "{", "Trace[7]: ["]
    ),
    st.text(
        st.characters(exclude_categories=("Cc", "Cs", "Z"), exclude_characters="\ufeff"),
        max_size=30,
    ),
)


@st.composite
def mangled(draw):
    """Real lines, shuffled, with stretches cut out or overwritten."""
    data = bytearray("\n".join(draw(st.lists(LINES, max_size=10))).encode())
    traces = TEXTS[draw(st.sampled_from(["lines", "old", "json", "restart"]))].encode()
    at = traces.index(b"Trace[") + draw(st.integers(-60, 9000))
    data += b"\n" + traces[at : at + 3000]
    for _ in range(draw(st.integers(0, 8))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 30))] = draw(
            st.binary(max_size=4) | st.sampled_from([b"]", b"99", b"-"])
        )
    return bytes(data)


@settings(max_examples=60)
@given(mangled(), st.sampled_from(list(CONTAINERS)), st.sampled_from([None, None, 10, 600]))
def test_no_input_raises_and_own_time_adds_up(data, container, cut):
    folder = Path(tempfile.mkdtemp(dir="."))
    lake = Lake(folder / "store")
    summary = lake.ingest(write(folder / "a.log", CONTAINERS[container](data)[:cut]))
    assert not any("bug" in failure.reason for failure in summary.failures)
    assert summary.run_count or summary.failed or summary.skipped
    assert_own_time_adds_up(lake)


@settings(max_examples=40)
@given(st.lists(LINES, max_size=25))
def test_every_line_is_in_exactly_one_event(lines):
    # JSON records are rewritten, and a repeated start is a second copy of one run.
    lines = [line for line in lines if not line.startswith('{"ts"') and "Version: " not in line]
    text = log() + "\n".join(lines)
    lake = ingested(text)
    printed = "".join(block for run in table(lake, "runs")["run_id"] for block in lake.cat(run))
    assert sorted(map(str.split, filter(str.strip, printed.split("\n")))) == sorted(
        map(str.split, filter(str.strip, text.split("\n")))
    )
    starts = [number for number, line in enumerate(text.split("\n"), 1) if HEADER.match(line)]
    assert sorted(table(lake, "events").filter(format="klog")["line_number"]) == starts


@st.composite
def nested_trace(draw):
    total, lines, depth = draw(st.integers(500, 5000)), [], 0
    for _ in range(draw(st.integers(0, 9))):
        is_span, at = draw(st.booleans()), draw(st.integers(0, total + 3))
        depth += is_span
        closes = draw(st.integers(0, depth))
        depth -= closes
        item = f'{"[" if is_span else "---"}"x" {draw(st.integers(-5, total))}ms'
        lines.append(f"\nTrace[7]: {item} (10:00:{1 + at / 1000:06.3f})" + "]" * closes)
    head = f'Trace[7]: "Get" (28-May-2026 10:00:01.000) (total time: {total}ms):'
    return f"{head}{''.join(lines)}\nTrace[7]: [{total}.5ms] [{total}.5ms] END"


@settings(max_examples=15)
@given(st.lists(nested_trace(), min_size=1, max_size=20))
def test_own_time_adds_up_for_any_nesting(traces):
    lake = ingested(log(*((6, text) for text in traces)))
    assert table(lake, "traces").height == len(traces)
    assert table(lake, "trace_steps").height == sum(text.count('"x"') for text in traces)
    assert_own_time_adds_up(lake)


def assert_own_time_adds_up(lake):
    steps = table(lake, "trace_steps")
    own = steps.group_by("run_id", "seq").agg(pl.col("self_ms").sum())
    traces = table(lake, "traces").drop_nulls("duration_ms").join(own, ["run_id", "seq"], "left")
    assert (steps["self_ms"] >= 0).all() and (traces["unattributed_ms"] >= 0).all()
    totals = traces["self_ms"].fill_null(0) + traces["unattributed_ms"]
    assert totals.to_list() == pytest.approx(traces["duration_ms"].to_list())

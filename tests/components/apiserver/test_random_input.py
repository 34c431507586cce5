"""What must hold for any input. Seeded, so that a failure can be repeated."""

import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootlake import Lake
from logs import HEADER, TEXTS, log, write
from stores import ingested, table
from wrapping import PACKINGS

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


@given(mangled(), st.sampled_from(list(PACKINGS)), st.sampled_from([None, None, 10, 600]))
def test_no_input_raises_and_own_time_adds_up(data, container, cut):
    folder = Path(tempfile.mkdtemp(dir="."))
    lake = Lake(folder / "store")
    summary = lake.ingest(write(folder / "a.log", PACKINGS[container](data)[:cut]))
    assert not any("bug" in failure.reason for failure in summary.failures)
    assert summary.run_count or summary.failed or summary.skipped
    assert_own_time_adds_up(lake)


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


@settings(max_examples=3)
@given(st.lists(nested_trace(), min_size=30, max_size=40, unique=True))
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

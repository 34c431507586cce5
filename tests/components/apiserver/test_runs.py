"""Where one run ends and the next begins."""

from datetime import datetime
from itertools import product

import pytest

from logs import SERVING, another, flattened, log, request, sample, write
from stores import content, each_ingested, fleet, ingested, share_of, sizes, table
from wrapping import cri


def test_restart_takes_its_preamble():
    flags = [(0, "W an early warning"), (0, 'FLAG: --v="2"')]
    later = datetime(2026, 5, 28, 10, 0, 5)
    second = "Flag --a has been deprecated, b\n" + log(*flags, version=None, start=later)
    text = log((2, "last words"), version="v1.31.0") + second + log(start=later, version="v1.31.0")
    runs = table(ingested(text), "runs").sort("started_at")
    assert runs.select("run_name", "event_count", "traces_logged").rows() == [
        ("input.log", 4, False),
        ("input.log#2", 6, True),
    ]


def test_fragment():
    (run,) = table(ingested(log((1, SERVING), version=None)), "runs").to_dicts()
    assert (run["start_kind"], run["version"], run["traces_logged"]) == ("fragment", None, None)


@pytest.mark.parametrize(
    "other", [{"pid": 2}, {"start": datetime(2026, 3, 1)}], ids=["pid", "date"]
)
def test_records_of_another_server_are_a_fragment(other):
    text = log((1, SERVING), (2, request(600))) + log((3, request(700)), version=None, **other)
    runs = table(ingested(text), "runs").sort("event_count")
    assert runs.select("start_kind", "event_count").rows() == [("fragment", 1), ("unknown", 5)]


def test_program_that_wraps_the_server_does_not_end_its_run():
    between = log((2, "Received signal terminated. Forwarding to sub-process"), version=None)
    text = log((1, SERVING), pid=18) + between + log((3, request(700)), version=None, pid=18)
    assert sizes(ingested(text)) == [6]


def test_clock_that_steps_back_is_a_warning(lake):
    summary = lake.ingest(write("a.log", log((60, "a"), (59, "a race"), (19, "b"))))
    assert summary.added == 1 and "clock steps back by 40 s" in summary.warnings[0][1]
    assert lake.ingest(write("b.log", log((60, "a"), (59, "a race"), pid=2))).warnings == []


def test_two_logs_pasted_into_one_file():
    cases = list(product([(2, 3), (2, 4), (4, 3)], ["", "\n", " "]))
    pairs = [[another(sample(each), n) for each in pair] for n, (pair, _) in enumerate(cases)]
    pasted = each_ingested(case[1].join(pair) for case, pair in zip(cases, pairs, strict=True))
    alone = fleet({f"{n}/{i}.log": x for n, pair in enumerate(pairs) for i, x in enumerate(pair)})
    for number, own in enumerate(pasted):
        expected = share_of(alone, alone.path.parent / "logs" / str(number))
        assert content(own) == content(expected) and len(sizes(own)) == 2, cases[number]


def test_plain_log_pasted_before_a_wrapped_one():
    assert sizes(ingested(sample(2).encode() + b"\n" + cri(sample(3)))) == [152, 177]


def test_same_log_pasted_twice_counts_once():
    assert sizes(ingested(sample(2) + "\n" + flattened(sample(2)))) == [177]

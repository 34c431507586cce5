"""Templates and attributes."""

import polars as pl
import pytest

from bootlake.components.apiserver.rules import RULES
from bootlake.components.messages import meanings


def meaning(message):
    return meanings(pl.Series([message]), RULES).row(0, named=True)


@pytest.mark.parametrize(
    ("message", "template"),
    [
        (
            "dial tcp 10.1.2.3:443 and [fd00::1]:6443 or fd00:10::b3",
            "dial tcp <ip> and <ip> or <ip>",
        ),
        ("took 1m2.5s,  then\n\t12µs for 3 items", "took <n>, then <n> for <n> items"),
        ("pod coredns-5d78c9869d-x2v7k of v1beta1", "pod coredns-<id> of v1beta1"),
        ("uid 9ea0b653-1a54-47fd-a9fc-b8a6714303b2 at 0xc00512fad8", "uid <id> at <id>"),
        ("expired 2026-05-28T00:36:01Z on np0038123", "expired <time> on <id>"),
        ('failed calling webhook "hook-1.a": 503', 'failed calling webhook "hook-1.a": <n>'),
        ('"Unhandled Error" err="lost 3" logger="UnhandledError"', "lost <n>"),
        ("Observed a panic: nil\ngoroutine 7 [running]:\nmain.f(0x1)", "Observed a panic: nil"),
        ('Trace[81]: "Update" verb:PUT (28-May-2026 00:36:10.100)', 'Trace "Update"'),
    ],
)
def test_template(message, template):
    assert meaning(message)["template"] == template


@pytest.mark.parametrize(
    ("pairs", "attrs"),
    [
        (r'err="a \"b\" \\n\n" n=3', {"err": 'a "b" \\n\n', "n": "3"}),
        (r'v="é\x01\a\U0001f600\xc2\xb5"', {"v": "é\x01\a😀µ"}),
        (
            'm=map[a:[1 2] b:x] s=&{A:1 B:x} j={"k":"} ="}',
            {"m": "map[a:[1 2] b:x]", "s": "&{A:1 B:x}", "j": '{"k":"} ="}'},
        ),
        ('err=<\n\tone\n\t two > x\n > logger="x"', {"err": "one\n two > x", "logger": "x"}),
        ('err=< one two > logger="x"', {"err": "one two", "logger": "x"}),
        ('a=<nil> b="" a-b.c=1', {"a": "<nil>", "b": None, "a-b.c": "1"}),
        ("k=1 k=2", {"k": "2"}),
        ("is not a pair k=1", None),
    ],
)
def test_attributes(pairs, attrs):
    assert meaning(f'"a \\"message\\"" {pairs}')["attrs"] == attrs

"""What `changed` names, and what it leaves out."""

import json

import pytest

from bootlake.check.changes import Changes
from bootlake.check.finding import Finding


def changed(nights, onset, label="image", kind="slower", affected=None):
    """Each word of `nights` is a night, and each letter a cluster's value; `-` is none."""
    rows = [
        {"id": f"{night}.{n}", "night": night, "value": value}
        | {"labels": json.dumps({} if value == "-" else {label: value})}
        for night, values in enumerate(nights.split())
        for n, value in enumerate(values)
    ]
    hit = [r for r in rows if r["night"] >= onset and (not affected or r["value"] in affected)]
    finding = Finding(kind, "", (0, 0), "s", (0, 0), "", onset=onset, affected=hit)
    return Changes(rows).of(finding)


@pytest.mark.parametrize(
    ("nights", "onset", "options", "expected"),
    [
        ("aa aa aa bb bb", 3, {}, "image a -> b"),
        ("aa aa aa ab bb", 3, {}, "image a -> b"),
        ("-- -- bb", 2, {}, "image (none) -> b"),
        ("aa aa bb bb bb", 3, {}, None),
        ("aa aa aa aa bb bb", 3, {}, None),
        ("a a b b b b", 3, {}, "image a -> b"),
        ("a a a a b b b", 3, {}, "image a -> b"),
        ("a b b b b b", 3, {}, None),
        ("a a b b b b", 3, {"kind": "fatal"}, None),
        ("a a a b a a a a a a", 3, {}, None),
        ("a b a a b a b b", 6, {}, None),
        ("a b c d e f", 3, {}, None),
        ("a b c d e f", 3, {"label": "version"}, "version c -> d"),
        ("a b a b a b", 3, {"label": "version"}, None),
        ("a a a - b b", 4, {"label": "version"}, "version a -> b"),
        ("a a a b b", 3, {"label": "result"}, None),
        ("abc " * 9, 3, {"affected": "b"}, "image b (in 6 of 6 affected, and 0 of 12 others)"),
        ("abc " * 6, 3, {"affected": "b"}, None),
        ("abc " * 20, 3, {"affected": "bc"}, None),
    ],
)
def test_changed(nights, onset, options, expected):
    assert changed(nights, onset, **options) == expected

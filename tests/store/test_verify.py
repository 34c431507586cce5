"""`store verify` finds each kind of damage."""

import hashlib
import shutil

import polars as pl
import pytest

from bootlake import BootlakeError
from logs import write
from stores import edit_manifest, flipped, part


def rewrite(lake, name, change):
    """Damage that the checksums do not show."""
    path = part(lake, name)
    frame = change(pl.read_parquet(path))
    frame.write_parquet(path)
    facts = {"rows": frame.height, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    edit_manifest(lake, lambda m: [p.update(facts) for p in m["parts"] if p["name"] == path.name])
    return path


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda lake: flipped(part(lake, "events")), "checksum"),
        (lambda lake: part(lake, "traces").rename("gone") and "traces", "No such file"),
        (
            lambda lake: shutil.copy(part(lake, "runs"), lake.path / "current/runs/x.parquet"),
            "not in the manifest",
        ),
        (lambda lake: rewrite(lake, "events", lambda rows: rows.vstack(rows[:1])), "twice"),
        (
            lambda lake: rewrite(lake, "runs", lambda rows: rows[1:]) and part(lake, "events"),
            "no run",
        ),
        (
            lambda lake: (
                rewrite(lake, "traces", lambda rows: rows[:0]) and part(lake, "trace_steps")
            ),
            "no trace",
        ),
        (lambda lake: write(lake.path / "current/manifest.json", "{"), "damaged"),
    ],
    ids=range(7),
)
def test_verify_names_the_damaged_file(copy, damage, words):
    path = damage(copy)
    with pytest.raises(BootlakeError) as raised:
        copy.verify()
    assert str(path) in str(raised.value) and words in str(raised.value)

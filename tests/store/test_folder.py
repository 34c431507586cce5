"""A store's folder: copied, read-only, too new, or shared with other files."""

import shutil

import pytest

from bootlake import BootlakeError, Lake
from logs import SAMPLES, write
from stores import edit_manifest, files


def test_newer_format_is_refused_and_left_untouched(copy):
    edit_manifest(copy, lambda manifest: manifest.update(format_version=99))
    write(copy.path / ".work" / "stage" / "theirs", "x")
    before = files(copy)
    for act in (
        lambda: copy.ingest(SAMPLES),
        lambda: copy.sql("FROM runs"),
        copy.compact,
        copy.verify,
    ):
        with pytest.raises(BootlakeError, match="format version 99"):
            act()
    assert files(copy) == before and (copy.path / ".work" / "stage" / "theirs").exists()


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_packed_moved_and_read_only_store_answers(copy, tmp_path, kind):
    shutil.unpack_archive(shutil.make_archive("packed", kind, copy.path), "elsewhere")
    shutil.rmtree(copy.path)
    paths = sorted((tmp_path / "elsewhere").rglob("*"))
    for path in paths:
        path.chmod(0o555)
    times = [path.stat().st_mtime_ns for path in paths]
    lake = Lake("elsewhere")
    lake.verify()
    assert lake.query("overview")["event_count"].item() == 1024
    # The superuser can write anyway, so look at whether anything was written.
    assert [path.stat().st_mtime_ns for path in sorted(lake.path.rglob("*"))] == times


def test_refuses_a_folder_that_holds_other_things(tmp_path):
    write("home/current/notes.txt", "mine")
    with pytest.raises(BootlakeError, match="holds other things"):
        Lake("home").ingest(SAMPLES)
    assert [path.name for path in (tmp_path / "home").rglob("*")] == ["current", "notes.txt"]


def test_never_deletes_a_file_that_it_did_not_write(copy):
    theirs = [
        write(copy.path / name, "mine")
        for name in ("a", "current/b", "current/events/c", ".work/d")
    ]
    copy.prune(before="2030-01-01")
    copy.ingest(SAMPLES, force=True)
    assert [path.read_text() for path in theirs] == ["mine"] * 4

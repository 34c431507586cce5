"""Folders, odd paths and standard input."""

import os

from bootlake import Lake
from logs import sample, write
from stores import bootlake, plain, sizes


def test_standard_input(lake):
    done = bootlake("ingest", "-", "--store", lake.path, input=sample(2))
    assert (done.returncode, sizes(lake)) == (0, [177])


def test_odd_paths(tmp_path):
    lake = Lake(tmp_path / "it's [a] run_id=7 *?" / "run_id=7" / "store")
    folder = lake.path.parent
    write(os.fsdecode(os.fsencode(folder) + b"/\xff/kube-apiserver.log"), sample(2))
    (folder / "loop").symlink_to(folder)
    for _ in range(2):  # the second time, the store is in the folder
        assert lake.ingest(folder).run_count == 1
    assert (
        plain(lake, "SELECT DISTINCT run_name FROM events JOIN runs USING (run_id)").item()
        == r"\xff/kube-apiserver.log"
    )
    lake.verify()

"""Rotated files are read as one log."""

from logs import lines, log, sample, write
from stores import content, ingested, sizes
from wrapping import WRAPPERS


def test_docker_rotation_counts_down(lake):
    parts = lines(WRAPPERS["docker-split"](sample(2)))
    for nth, suffix in enumerate((".10", ".2", ".1", "")):
        write(
            f"d/ab-json.log{suffix}",
            "".join(parts[nth * 120 : None if nth == 3 else nth * 120 + 120]),
        )
    lake.ingest("d")
    assert content(lake) == content(ingested(sample(2)))


def test_only_the_info_file_of_klogs_own_files_is_read(lake):
    write("l/kube-apiserver.n1.root.log.INFO.20260528-100000.1", log((1, "W a")))
    write("l/kube-apiserver.n1.root.log.WARNING.20260528-100000.1", log((1, "W a"), version=None))
    lake.ingest("l")
    assert sizes(lake) == [4]

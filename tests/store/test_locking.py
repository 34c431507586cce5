"""Writers queue, and readers go on."""

import subprocess
import threading
import time

from filelock import FileLock

from logs import log, write
from stores import COMMAND, bootlake, table


def test_writer_waits_and_says_so_while_readers_go_on(copy):
    path = write("a.log", log())
    with FileLock(copy.path / ".lock"):
        assert copy.sql("FROM runs").height == 5
        impatient = bootlake("ingest", path, "--store", copy.path, "--lock-timeout", "0.1")
        assert impatient.returncode == 1 and "--lock-timeout" in impatient.stderr
        patient = subprocess.Popen(
            [*COMMAND, "ingest", path, "--store", copy.path], stderr=subprocess.PIPE
        )
        assert b"waiting" in patient.stderr.readline()
    patient.communicate(timeout=60)
    assert (patient.returncode, table(copy, "runs").height) == (0, 6)


def test_readers_see_whole_states_while_runs_are_replaced(copy, all_cores):
    def grow():
        for count in range(3):
            copy.ingest(write("a.log", log(*[(1, "x")] * count)))
            copy.compact()

    writer = threading.Thread(target=grow)
    writer.start()
    while writer.is_alive():
        stated, stored = copy.sql(
            "SELECT sum(event_count), (SELECT count(*) FROM events) FROM runs"
        ).row(0)
        assert stated == stored
        time.sleep(0.01)
    assert table(copy, "events").height == 1024 + 5

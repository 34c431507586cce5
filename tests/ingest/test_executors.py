"""How many workers an ingest starts."""

import subprocess
import sys

import pytest

# In a mount namespace of its own, the process sees the quota that a container would.
IN_CONTAINER = (
    'mount -t tmpfs none /sys/fs/cgroup && echo "100000 100000" > /sys/fs/cgroup/cpu.max && "$@"'
)
PRINT_SIZE = """
import os
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda pid: set(range(64))
from bootlake.ingest import executors
with executors.local(None) as workers:
    print(workers.size)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="quotas are those of cgroups")
def test_default_respects_a_containers_cpu_quota():
    container = ["unshare", "--map-root-user", "--mount", "sh", "-c", IN_CONTAINER, "sh"]
    if subprocess.run([*container, "true"], capture_output=True).returncode:
        pytest.skip("this user may make no mount namespace")
    assert subprocess.check_output([*container, sys.executable, "-c", PRINT_SIZE]) == b"1\n"

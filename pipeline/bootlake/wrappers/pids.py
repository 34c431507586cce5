"""Programs that write to one stream with no margin, and differ only in their pids."""

import re
from itertools import groupby

from bootlake.wrappers.logs import KLOG_PID
from bootlake.wrappers.wrapper import Owner, Peeled, Wrapper

_CONTROLLERS_SIGNS = (b" controllermanager.go:", b"Starting Kubernetes Scheduler")


class Pids(Wrapper):
    name = "pids"
    signature = re.compile(f"(?m)^{KLOG_PID}".encode())

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        return found and Peeled(line, owner=Owner(found[1]))


def take_turns(block: bytes) -> bool:
    """Whether a controller logs here, and a pid comes back. In k3s all have the same one."""
    if not any(sign in block for sign in _CONTROLLERS_SIGNS):
        return False
    turns = [pid for pid, _ in groupby(Pids.signature.findall(block))]
    return len(turns) > len(set(turns))

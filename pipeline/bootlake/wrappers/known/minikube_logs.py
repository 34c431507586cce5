"""The output of `minikube logs`."""

import re

from bootlake.wrappers.bundle import DROPPED, Bundle
from bootlake.wrappers.wrapper import Peeled


class MinikubeLogs(Bundle):
    name = "minikube-logs"
    signature = re.compile(
        rb"==> (?:(?:etcd|kube-apiserver|kube-controller-manager|kube-scheduler)(?: \[.*\])?"
        rb"|Audit|Last Start|container status) <=="
    )
    heading = re.compile(rb"^(?:\* )?==> (?P<program>\S+).* <==\s*$")
    date_pattern = re.compile(rb"Log file created at: (20\d\d)/(\d\d)/(\d\d)")
    samples = {
        b"==> kube-apiserver [0a1b] <==\n"
        b"I0528 00:35:50.047101 1 a.go:1] hello\n"
        b"==> kubelet <==\n"
        b"other": b"I0528 00:35:50.047101 1 a.go:1] hello"
    }

    def peel(self, line: bytes) -> Peeled | None:
        # Before 1.33, minikube puts a bullet before headings and after them.
        return DROPPED if line.rstrip() == b"*" else super().peel(line.removeprefix(b"* "))

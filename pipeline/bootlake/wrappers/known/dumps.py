"""Files that hold the logs of many programs, in sections."""

import re

from bootlake.wrappers.wrapper import DROPPED, Bundle, Peeled


class ClusterInfoDump(Bundle):
    name = "cluster-info-dump"
    signature = re.compile(
        rb'(?s)\A(?:\s*\{\s*"kind": "NodeList"|apiVersion: v1\nitems:'
        rb"|.*==== START logs for container )"
    )
    heading = re.compile(
        rb"==== (?:START logs for container (?P<program>\S+)|END logs for container \S+)"
        rb" of pod \S+ ====\s*$"
    )
    date_pattern = re.compile(rb'creationTimestamp"?: "?(20\d\d)-(\d\d)-(\d\d)')
    samples = {
        b"==== START logs for container kube-apiserver of pod kube-system/a ====\n"
        b"I0528 00:35:50.047101 1 a.go:1] hello\n"
        b"==== END logs for container kube-apiserver of pod kube-system/a ====\n"
        b"{}": b"I0528 00:35:50.047101 1 a.go:1] hello"
    }


# The output of `minikube logs`.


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

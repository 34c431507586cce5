"""The output of `kubectl cluster-info dump`."""

import re

from bootlake.wrappers.bundle import Bundle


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

"""What `kubectl logs --prefix` puts before a line. Pods can interleave."""

import re

from bootlake.wrappers.wrapper import Owner, Peeled, Wrapper


class KubectlPrefix(Wrapper):
    name = "kubectl-prefix"
    signature = re.compile(rb"(?m)^\[pod/(?P<path>[^/\s]+/(?P<container>[^/\s\]]+))\](?: |$)")
    samples = {
        b"[pod/a/kube-apiserver] I0528 00:35:50.047101 1 a.go:1] hello": (
            b"I0528 00:35:50.047101 1 a.go:1] hello"
        )
    }
    order = 50

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        if not found:
            return None
        owner = Owner(found["path"], program=found["container"].decode(errors="replace"))
        return Peeled(line[found.end() :], owner=owner)

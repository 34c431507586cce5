"""A CI that leaves Prow's folders night after night, with whatever fault a test asks for."""

import json
import random
from datetime import UTC
from itertools import count
from pathlib import Path

from logs import allocated, boot, day, group, write

DNS, CNI, LAST = allocated("kube-system/kube-dns"), group("cilium.io"), allocated("shop/cart")
PHASE, ADD_ON = "service:kube-system/kube-dns -> group:cilium.io", "service:shop/cart"


def date_of(night):
    return day(night).date()


class CI:
    def __init__(self, folder="logs", first_number=1):
        self.folder, self._rng, self._numbers = Path(folder), random.Random(1), count(first_number)

    def build(self, night, job="aio", *, result="SUCCESS", kind="periodic", log=True, **fault):
        """Returns its folder. `log` is False for none, or the text to leave in its place."""
        number, start = next(self._numbers), day(night, self._rng.uniform(0, 9000))
        folder, began = self.folder / job / str(number), start.replace(tzinfo=UTC).timestamp()
        spec = {"job": job, "type": kind}
        if kind == "presubmit":
            spec["refs"] = {"pulls": [{"number": number}]}
        write(folder / "prowjob.json", json.dumps({"spec": spec, "status": {"build_id": number}}))
        write(folder / "started.json", json.dumps({"timestamp": began}))
        if result:
            ending = {"timestamp": began + 900, "result": result}
            write(folder / "finished.json", json.dumps(ending))
        if log is not False:
            text = self.cluster(start, **fault) if log is True else log
            write(folder / "artifacts" / "kube-apiserver.log", text)
        return folder

    def cluster(self, start, *, slower=1, hangs=False, crashes=False, says=None):
        cni_s = 6 + 40 * slower * self._rng.uniform(0.96, 1.04)
        records = [(6, DNS), (cni_s, CNI), (cni_s + 10, LAST)][: 1 if crashes else 3 - hangs]
        records += [(9, "F no storage")] * crashes + [(cni_s + 20, says)] * bool(says)
        return boot(2, *records, start=start)

    def nights(self, nights, job="aio", *, builds=3, **options):
        for night in nights:
            for _ in range(builds):
                self.build(night, job, **options)

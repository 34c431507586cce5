"""etcd's log."""

import re
from collections.abc import Sequence
from datetime import tzinfo

import polars as pl

from bootlake.components.component import Parser
from bootlake.components.neighbour import Neighbour

# etcd's clients print lines of the same shape, so only the server's own packages count.
_PACKAGES = "etcdserver|etcdmain|embed|wal|mvcc|traceutil|v3rpc|txn|rafthttp"
_SIGNATURE = re.compile(
    rf'"caller": ?"(?:{_PACKAGES})/|"starting an etcd server"'
    rf"|\d [CEWNI] \| (?:{_PACKAGES})\b".encode()
)
_KLOG_RECORD = re.compile(rb"(?m)^[IWEF]\d{4} \d\d:")


class Etcd(Neighbour):
    name = "etcd"
    is_own = pl.col("component") == name
    is_local_time = pl.col("format") == "capnslog"

    markers = (
        *(b"etcdserver/", b"etcdmain", b"starting an etcd server", b" | etcdserver", b" | wal: "),
        *(b"slow fdatasync", b"request took too long", b"traceutil/", b"mvcc/", b" | mvcc: "),
    )
    program_names = re.compile(r"(?:^|_)etcd(?![a-z])")

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        """With klog records it is the log of a program that embeds etcd, as k3s does."""
        is_etcds = super().recognises(text, names) and _SIGNATURE.search(text)
        return bool(is_etcds) and not _KLOG_RECORD.search(text)

    def parser(self, year: int | None, zone: tzinfo | None) -> Parser:
        from bootlake.components.etcd.parser import EtcdParser

        return EtcdParser(self, zone)

    def reread(self, events: pl.DataFrame) -> pl.DataFrame:
        from bootlake.components.etcd.records import with_meanings

        return with_meanings(events)

"""Saved pods, nodes and Events: in YAML or JSON, alone or in lists, or from `describe`."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

# Here, and not in the thread that first needs it: its allocator crashes once that thread has ended.
import yaml_rs  # noqa: F401

from bootlake import schema
from bootlake.components.component import Deriver
from bootlake.components.fields import FieldLog, whole
from bootlake.components.neighbour import Totals
from bootlake.components.objects.saved import Saved
from bootlake.errors import InputError

if TYPE_CHECKING:
    from bootlake.wrappers.families import Family

_JSON = r'\s*(?:\[\s*)?\{\s*"(?:apiVersion|kind|metadata|[iI]tems)": ?(?!.{0,60}audit\.k8s\.io)'
_YAML = r"(?:(?:#.*|---|\s*)\n)*(?:- )?(?:apiVersion|kind|metadata|items):\s"
_DOCUMENT = re.compile(f"(?s:{_JSON})|{_YAML}")
_DESCRIPTION = re.compile(r"(?m)^Name: +\S+\s*\nNamespace: +\S")
_OWN_KIND = re.compile(r'kind"?: ?"?(?:Pod|Node|Event)List|creationTimestamp"?: ?"?20|involvedObj')
_EXTENSION = r"\.(?:ya?ml|json|txt)(?:\.gz)?$"
# A namespace can be named `secrets` too.
_SECRET = re.compile(
    rf"/secrets(?:/(?!pods/)[^/]+){{0,2}}{_EXTENSION}|/secrets/[^/.]+$|/helm/(?:values|releases)/"
)
_OF_OTHER_KINDS = re.compile(
    r"/objects/(?:namespaced/[^/]+|cluster)/(?!(?:pod|node|event)s?/)[^/]+/[^/]+" + _EXTENSION
)
# `pods.json`; `pods/x.yaml`; and must-gather's `pods/x/x.yaml`.
_WORTH_FETCHING = re.compile(
    rf"/(?:pod|node|event)s?(?:/[^/]+)?{_EXTENSION}|/pods/([^/]+)/\1\.yaml(?:\.gz)?$"
)


class Objects(FieldLog):
    name, cost = "objects", 4
    events, time_column = schema.OBJECTS, "created_at"
    lack = "it has no saved pod, node or Event"
    signs_of_logs = (b"==== START logs for container ",)

    def reason_to_skip(self, path: str) -> str | None:
        if _SECRET.search(path):
            return "it can hold secrets, and is never opened"
        return "it is no pod, node or Event" if _OF_OTHER_KINDS.search(path) else None

    def to_fetch(self, paths: Sequence[str]) -> list[str]:
        return list(filter(_WORTH_FETCHING.search, paths))

    def could_read(self, head: str, path: str) -> bool:
        if _DOCUMENT.match(head):
            return True
        # To search the start of every log with the pattern takes 3% more CPU time.
        return "\nNamespace: " in head and bool(_DESCRIPTION.search(head))

    def rows(self, head: str, blocks: Iterator[bytes], family: "Family") -> list[Saved]:
        from bootlake.components.objects import descriptions, documents

        if not _DOCUMENT.match(head):
            return descriptions.objects(whole(blocks))
        try:
            return documents.objects(blocks, family.newest.notes)
        except InputError:
            if _WORTH_FETCHING.search(family.newest.file.path) or _OWN_KIND.search(head):
                raise
            return []  # a template, or a manifest

    def identity(self, rows: Sequence[Saved]) -> str:
        """Saved again later, the same objects are another log."""
        return repr(rows)

    def deriver(self) -> Deriver:
        times = "created_at", "scheduled_at", "started_at", "ready_at", "ended_at"
        of_event = {"started_at": pl.min_horizontal(times), "ended_at": pl.max_horizontal(times)}
        return Totals(self.events, of_event, [pl.min("started_at"), pl.max("ended_at")])

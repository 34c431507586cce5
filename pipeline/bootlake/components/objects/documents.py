"""Pods, nodes and Events in YAML or JSON. The models list every field that is looked at."""

import json
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby
from typing import Annotated, Any

import yaml_rs
from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from bootlake.components.fields import Lines, in_utc, whole
from bootlake.components.objects.saved import Saved, kept_message, workload_of
from bootlake.errors import InputError
from bootlake.read.files import EPOCH

Time = Annotated[datetime, AfterValidator(in_utc)] | None
Word = Annotated[str, Field(max_length=600, pattern=r"^[!-~]*$")]

_SECTION_EDGE = re.compile(rb"==== (START|END) logs for container [^\n]*\n?")
_NEXT_YAML = re.compile(r"(?m)^---.*\n|^(?=apiVersion: )")
_TOO_DEEP = re.compile(r"\n[ ?:-]{500}")  # the library would run out of stack
_NOT_SPACE = re.compile(r"\S")
_DAMAGED = "it is cut off or damaged"


def _named(*keys: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*keys, *map(str.capitalize, keys)))


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class _Owner(_Model):
    kind: Word
    name: Word


class _Metadata(_Model):
    name: Word
    namespace: Word | None = None
    uid: Word | None = None
    creation_timestamp: Time = None
    owner_references: list[_Owner] | None = None


class _Condition(_Model):
    type: Word
    status: bool | Word
    last_transition_time: Time = None
    reason: Word | None = None
    message: str | None = None


class _Phase(_Model):
    started_at: Time = None
    finished_at: Time = None
    reason: Word | None = None
    message: str | None = None


class _State(_Model):
    waiting: _Phase | None = None
    running: _Phase | None = None
    terminated: _Phase | None = None


class _ContainerStatus(_Model):
    restart_count: int = Field(0, ge=0, lt=10**9)
    state: _State = _State()
    last_state: _State = _State()


class _Status(_Model):
    phase: Word | None = None
    reason: Word | None = None
    conditions: list[_Condition] | None = None
    container_statuses: list[_ContainerStatus] | None = None
    init_container_statuses: list[_ContainerStatus] | None = None

    def condition(self, kind: str) -> _Condition | None:
        return next((each for each in self.conditions or () if each.type == kind), None)

    def since(self, kind: str) -> datetime | None:
        own = self.condition(kind)
        return own.last_transition_time if own and own.status in (True, "True") else None


class _Container(_Model):
    image: Word | None = None


class _Spec(_Model):
    node_name: Word | None = None
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None


class _Object(_Model):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


class _Reference(_Model):
    kind: Word | None = None
    namespace: Word | None = None
    name: Word = ""
    uid: Word | None = None


class _Source(_Model):
    host: Word | None = None


class _Series(_Model):
    last_observed_time: Time = None


class _Event(_Model):
    """With the names of `events.k8s.io` too, and the capitals of old dumps."""

    metadata: _Metadata
    about: _Reference = _named("involvedObject", "regarding")
    reason: Word | None = _named("reason")
    message: str | None = _named("message", "note")
    source: _Source | None = _named("source", "deprecatedSource")
    first_at: Time = _named("firstTimestamp", "deprecatedFirstTimestamp")
    last_at: Time = _named("lastTimestamp", "deprecatedLastTimestamp")
    event_time: Time = None
    series: _Series | None = None


def objects(blocks: Iterator[bytes], notes: list[str]) -> list[Saved]:
    """Of a file with several documents, those before the damage are kept, with a note."""
    found, damaged_count = list[Saved](), 0
    try:
        for text, first_line in _between_logs(blocks):
            lines = Lines(text, first_line)
            for item in _items(_documents(text)):
                try:
                    saved, key = _saved(item)
                except (ValidationError, InputError):
                    damaged_count += 1
                    continue
                if saved:
                    saved.line_number = lines.of(key)
                    found.append(saved)
    except InputError as error:
        if not found:
            raise
        notes.append(f"{error}; the objects before that are kept")
    if damaged_count and not found:
        raise InputError(_DAMAGED)
    if damaged_count:
        notes.append(f"{damaged_count} object(s) are cut off or damaged, and are left out")
    return found


def _between_logs(blocks: Iterator[bytes]) -> Iterator[tuple[str, int]]:
    """The text, with its first line. `cluster-info dump` has its pods' logs between its lists."""

    def pieces() -> Iterator[tuple[int | None, bytes]]:
        line_number, first_line = 1, 1
        for block in blocks:
            start = 0
            for edge in _SECTION_EDGE.finditer(block) if b"==== " in block else ():
                yield first_line or None, block[start : edge.start()]
                line_number += block.count(b"\n", start, edge.end())
                start, first_line = edge.end(), line_number if edge[1] == b"END" else 0
            yield first_line or None, block[start:]
            line_number += block.count(b"\n", start)

    for first_line, own in groupby(pieces(), lambda piece: piece[0]):
        if first_line:
            yield whole(text for _, text in own), first_line


def _documents(text: str) -> Iterator[Any]:
    """kubectl puts nothing between the lists of a dump. No error may quote the text."""
    try:
        if text.lstrip().startswith(("{", "[")):
            decoder, place = json.JSONDecoder(strict=False), 0
            while (start := _NOT_SPACE.search(text, place)) and start[0] in "{[":
                document, place = decoder.raw_decode(text, start.start())
                yield document
        elif _TOO_DEEP.search(f"\n{text}"):
            raise InputError("it is nested too deep")
        else:
            for own in filter(_NOT_SPACE.search, _NEXT_YAML.split(text)):
                yield yaml_rs.loads(own, parse_datetime=False)
    except (ValueError, RecursionError):
        raise InputError(_DAMAGED) from None


def _items(documents: Iterator[Any]) -> Iterator[dict[str, Any]]:
    for document in documents:
        own = document
        if isinstance(document, dict):
            own = document.get("items") or document.get("Items") or [document]
        if isinstance(own, list):
            yield from (each for each in own if isinstance(each, dict))


def _saved(item: dict[str, Any]) -> tuple[Saved | None, str]:
    """With words that stand in its text. The items of a list have no `kind`."""
    kind, spec, status = item.get("kind"), item.get("spec"), item.get("status")
    if item.get("involvedObject") or item.get("regarding"):
        event = _Event.model_validate(item)
        return _of_event(event), event.metadata.name
    is_pod = kind == "Pod" or (not kind and isinstance(spec, dict) and "containers" in spec)
    is_node = kind == "Node" or (not kind and isinstance(status, dict) and "nodeInfo" in status)
    metadata = item.get("metadata")
    is_manifest = not (isinstance(metadata, dict) and metadata.get("creationTimestamp"))
    if is_manifest or not (is_pod or is_node):
        return None, ""
    own = _Object.model_validate(item)
    if not (own.status.phase if is_pod else own.status.condition("Ready")):
        raise InputError(_DAMAGED)  # YAML that is cut off still parses
    return (_of_pod if is_pod else _of_node)(own), own.metadata.uid or own.metadata.name


def _of_node(node: _Object) -> Saved:
    name, created_at = node.metadata.name, node.metadata.creation_timestamp
    ready_at = node.status.since("Ready")
    return Saved("node", None, name, node=name, created_at=created_at, ready_at=ready_at)


def _of_pod(pod: _Object) -> Saved:
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    owner_kind, owner = next(
        ((x.kind, x.name) for x in metadata.owner_references or ()), (None, None)
    )
    containers = [*(spec.init_containers or ()), *(spec.containers or ())]
    saved = Saved(
        "pod",
        metadata.namespace,
        metadata.name,
        uid=metadata.uid,
        workload=workload_of(metadata.name, spec.node_name, owner_kind, owner),
        owner_kind=owner_kind,
        node=spec.node_name,
        images=[each.image for each in containers if each.image],
        created_at=metadata.creation_timestamp,
        scheduled_at=status.since("PodScheduled"),
        ready_at=status.since("Ready"),
    )
    main = status.container_statuses or []
    every = [*(status.init_container_statuses or ()), *main]
    saved.restart_count = sum(each.restart_count for each in every)
    runs = [each.state.running or each.state.terminated for each in main]
    if runs and all(starts := [each.started_at if each else None for each in runs]):
        saved.started_at = max(filter(None, starts))
    if status.phase in ("Succeeded", "Failed"):
        saved.ended_at = max((x.finished_at for x in runs if x and x.finished_at), default=None)
    deaths = (each.last_state.terminated for each in every)
    if timed := [
        (x.finished_at, x.started_at) for x in deaths if x and x.finished_at and x.started_at
    ]:
        saved.crashed_at, saved.crashed_from = max(timed)
    if not saved.ready_at:
        saved.reason, saved.message = _why_not_ready(status, every)
    return saved


def _why_not_ready(
    status: _Status, containers: list[_ContainerStatus]
) -> tuple[str | None, str | None]:
    if status.phase == "Succeeded":
        return "Completed", None
    states = [each.state.waiting or each.state.terminated for each in containers]
    reasons: list[_Phase | _Condition | None] = [
        *(each for each in states if each and each.reason not in ("Completed", "PodInitializing")),
        status.condition("PodScheduled"),
        status.condition("Ready"),
    ]
    first = next((each for each in reasons if each and each.reason), _Phase(reason=status.phase))
    return status.reason or first.reason, kept_message(first.message)


def _of_event(event: _Event) -> Saved:
    first_at = event.event_time or event.first_at or event.metadata.creation_timestamp
    # An Event's name ends in its first time, in nanoseconds. Its fields have whole seconds.
    if first_at and (digits := re.search(r"\.(1[0-9a-f]{15})$", event.metadata.name)):
        exact = EPOCH + timedelta(microseconds=int(digits[1], 16) // 1000)
        first_at = exact if abs(exact - first_at) < timedelta(seconds=1) else first_at
    last_at = (event.series and event.series.last_observed_time) or event.last_at
    about, is_of_pod = event.about, event.about.kind == "Pod"
    return Saved(
        "event",
        about.namespace if is_of_pod else None,
        about.name,
        uid=about.uid,
        node=event.source.host if event.source else None,
        created_at=first_at,
        ended_at=max(filter(None, [first_at, last_at]), default=None),
        reason=event.reason,
        message=kept_message(event.message) if is_of_pod else None,
    )

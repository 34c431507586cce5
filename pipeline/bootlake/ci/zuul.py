"""Zuul's sidecars. A build's result is what its API says, or else what its recaps show.

By those, it has failed if a run or pre-run playbook timed out, or counts a failed or unreachable
host. It has passed if its run playbooks ended cleanly.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any

from bootlake import text
from bootlake.ci.build import (
    NO_RESULT,
    Facts,
    Sidecar,
    from_epoch,
    from_text,
    time_in,
    whole,
)
from bootlake.errors import InputError

FOLDER = re.compile(r"/(?P<build>[0-9a-f]{32})$")

INVENTORY = "zuul-info/inventory.yaml"
MANIFEST, JOB_OUTPUT, API_REPLY = "zuul-manifest.json", "job-output.txt", "zuul-build.json"
_MAX_YAML_MIB, _MAX_YAML_DEPTH = 2, 100
_HEADER_BYTES = 64 << 10
_MOST_BLOCKS = 16 << 10  # of that size: a job's output is read up to 1 GiB
# Zuul's own lines. Those of a nested Ansible have a host's name first, and their counts have `=`.
_OF_PLAYBOOKS = re.compile(
    rb"\n[\d :.T-]{19,26} \| (?:(?P<stage>(?:PRE-|POST-|CLEANUP-)?RUN) (?:START|END (?P<end>\w+))"
    rb"|[^|\n]{1,300}\| ok: +\d+ +changed: +\d+"
    rb" +unreachable: +(?P<lost>\d+) +failed: +(?P<failed>\d+))"
)
_AFTER_A_PUSH = re.compile("post|promote|release|deploy")
_BAD_ENDS = {
    b"RESULT_TIMED_OUT": "TIMED_OUT",
    b"RESULT_UNREACHABLE": "FAILURE",
    b"RESULT_DISK_FULL": "DISK_FULL",
    b"RESULT_ABORTED": "ABORTED",
}


def _inventory(file: IO[bytes]) -> Facts:
    import yaml

    # The base loader builds strings only, and takes Ansible's `!unsafe` tags in its stride.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    data, depth = whole(file, _MAX_YAML_MIB), 0
    for event in yaml.parse(data, loader):  # loading recurses in C, and would crash the process
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_YAML_DEPTH:
            raise InputError(f"it is nested more than {_MAX_YAML_DEPTH} deep, the limit")
    inventory = yaml.load(data, loader)["all"]
    zuul = _without_nulls(inventory["vars"]["zuul"])
    labels = {key: zuul.get(key) for key in ("job", "build", "branch", "change", "pipeline")}
    labels["project"] = _without_nulls(zuul.get("project")).get("name")
    labels |= {"build_type": _build_type(zuul)} | _machine(inventory)
    return Facts(labels, revision=zuul.get("commit_id") or zuul.get("newrev"))


def _build_type(zuul: dict[str, Any]) -> str:
    """Each site names its own pipelines, so a name counts only where nothing else can tell.

    A timer can set `newrev` too, but no `oldrev`. Nor has the first push to a branch one.
    """
    if "change" in zuul:
        return "presubmit"
    is_pushed = "oldrev" in zuul or _AFTER_A_PUSH.search(str(zuul.get("pipeline")))
    return "postsubmit" if ("newrev" in zuul and is_pushed) or "tag" in zuul else "periodic"


def _machine(inventory: dict[str, Any]) -> dict[str, Any]:
    """Where the build's first node ran."""
    for host in _without_nulls(inventory.get("hosts")).values():
        match host:
            case {"nodepool": dict(nodepool)} if nodepool:
                return {key: _without_nulls(nodepool).get(key) for key in ("provider", "host_id")}
    return {}


def _without_nulls(mapping: object) -> dict[str, Any]:
    """To the base loader, a null is a word."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {key: value for key, value in items if value not in ("", "null", "~")}


def _api_reply(file: IO[bytes]) -> Facts:
    build = json.loads(whole(file))
    # Older servers have the ref's fields beside the build's, and its name in `ref`.
    ref = build["ref"] if isinstance(build.get("ref"), dict) else build
    said = {key: ref[key] for key in ("change", "newrev", "oldrev") if ref.get(key)}
    said["pipeline"] = build.get("pipeline")
    if str(ref.get("ref")).startswith("refs/tags/"):
        said["tag"] = ref["ref"]
    labels = {
        "job": build.get("job_name"),
        "build": build.get("uuid"),
        "branch": ref.get("branch"),
        "change": ref.get("change"),
        "pipeline": build.get("pipeline"),
        "project": ref.get("project"),
        "build_type": _build_type(said) if "uuid" in build else None,
        "result": api_result(build),
    }
    times = time_in(build, "start_time"), time_in(build, "end_time")
    return Facts(labels, ref.get("newrev"), build.get("log_url"), *times)


def api_result(build: dict[str, Any]) -> str:
    if not (result := str(build.get("result") or "").upper()):
        return "RUNNING" if "result" in build else ""
    is_retried = build.get("final") is False and result not in ("SUCCESS", "CANCELED", "SKIPPED")
    return "RETRY" if is_retried else result


def _manifest(file: IO[bytes]) -> Facts:
    manifest = json.loads(whole(file))
    return Facts(finished_at=from_epoch(_last_modified(manifest["tree"])))


def _last_modified(tree: list[Any]) -> float:
    times = (
        node.get("last_modified") or _last_modified(node.get("children") or []) for node in tree
    )
    return max(times, default=0)


def _job_output(file: IO[bytes]) -> Facts:
    blocks = text.Decoder().utf_8(
        islice(iter(partial(file.read, _HEADER_BYTES), b""), _MOST_BLOCKS)
    )
    first = next(blocks, b"")
    header = first.decode("utf-8-sig", errors="replace")
    start = re.match(r"\s*(20\d\d-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?)?).*\n", header)
    url = re.search(r"Log\sURL\s\(when\scompleted\):\s+([!-~]+)", header)
    return Facts(
        recap=_result(_lines_of_playbooks(chain([first], blocks))) or NO_RESULT,
        url=url and url[1],
        started_at=from_text(start and start[1]),
    )


def _lines_of_playbooks(blocks: Iterable[bytes]) -> Iterator[re.Match[bytes]]:
    rest = b"\n"
    for block in chain(blocks, [b"\n"]):
        lines, end, rest = (rest + block).rpartition(b"\n")
        rest = (end + rest)[:_HEADER_BYTES]
        if b"RUN " in lines or b"unreachable: " in lines:
            yield from _OF_PLAYBOOKS.finditer(lines)


def _result(lines: Iterable[re.Match[bytes]]) -> str | None:
    """The playbooks that follow the run ones gather logs, and say nothing of the job."""
    stage, has_recap, has_passed = b"RUN", False, False
    for line in lines:
        stage = line["stage"] or stage
        if stage not in (b"PRE-RUN", b"RUN"):
            continue
        if line["end"] in _BAD_ENDS:
            return _BAD_ENDS[line["end"]]
        if int(line["lost"] or 0) or int(line["failed"] or 0):
            return "FAILURE"
        has_passed = stage == b"RUN" and line["end"] == b"RESULT_NORMAL" and has_recap
        has_recap = not line["stage"]
    return "SUCCESS" if has_passed else None


SIDECARS = (
    Sidecar(INVENTORY, _inventory, marks_build=True),
    Sidecar(API_REPLY, _api_reply, marks_build=True),
    Sidecar(MANIFEST, _manifest, marks_build=True),
    Sidecar(JOB_OUTPUT, _job_output),
)

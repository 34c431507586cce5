"""Tell from the start of a file what it is wrapped in."""

import re
from copy import deepcopy
from itertools import groupby

from bootlake.text import has_any
from bootlake.wrappers import known, margin
from bootlake.wrappers.logs import AUDIT_RECORD, KLOG_PID, RECORD_START
from bootlake.wrappers.margin import Margin
from bootlake.wrappers.peeling import Line, NewestFirst, Peeler, is_newest_first
from bootlake.wrappers.wrapper import Bundle, Document, Owner, Peeled, Wrapper

_RECORD = re.compile(RECORD_START)
_RECORD_LINE = re.compile(rb"\n(?:%b|Trace\[)" % RECORD_START)
_AUDIT_LINE, _LATER_OTHER_LINE = re.compile(AUDIT_RECORD.encode()), re.compile(rb'\n(?!\{"kind").')
# A node's journal can stand in the middle of anything, as it does in a pasted terminal session.
_OF_A_NODE = re.compile(rb" kubelet\[\d+\]: [IWE]\d{4} .*")
_OF_A_RUNTIME, _RUNTIME_BYTES = re.compile(rb'" level=info msg="'), 8 << 10
_FEW_LINES, _MANY_LINES = 8, 100  # show a known wrapper, and the fields of a margin
_MOST_MARGINS = 2
_TAIL_BYTES = 2 << 10


def is_plain(block: bytes) -> bool:
    """Whether it starts and ends with records that are in order, and have nothing around them.

    Trying the wrappers on such files too costs 11% more CPU time.
    """
    if not _RECORD.match(block):
        return False
    tail = block[-_TAIL_BYTES:-1]
    if len(_RECORD_LINE.findall(tail)) != tail.count(b"\n"):
        return False
    if b'"kubernetes":' in tail:  # a shipper's key, added to a JSON record
        return False
    # The other tests look for klog, and would search an audit log to its end.
    return is_only_audit(block) or (
        not (b"\n" in tail and margin.after_known_end(block))
        and not take_turns(block)
        and not is_newest_first(block)
    )


def telling_part(block: bytes) -> bytes:
    """All, except of a runtime's log. To search that for a record takes 13% more CPU time."""
    start = block[: block.find(b"\n", _RUNTIME_BYTES) + 1]
    return start if _OF_A_RUNTIME.search(start) and b".go:" not in block else block


def is_only_audit(block: bytes) -> bool:
    return bool(_AUDIT_LINE.match(block)) and not _LATER_OTHER_LINE.search(block)


def bundle_of(block: bytes) -> type[Bundle] | None:
    return next((kind for kind in known.bundles() if kind.signature.search(block)), None)


def document_of(block: bytes) -> type[Document] | None:
    return next((kind for kind in known.documents() if kind.signature.match(block)), None)


def wrappers_of(block: bytes) -> list[Wrapper]:
    """Outermost first. They can be stacked, so a sample is peeled until nothing is left on it."""
    sample, found = _sample(block, _FEW_LINES), list[Wrapper]()
    while wrapper := _known_wrapper(sample, found) or _margin(block, sample, found):
        found.append(wrapper)
        sample = _peeled(sample, [wrapper])
    if not found and take_turns(block):
        return [Pids()]
    return found


def reversal(block: bytes, wrappers: list[Wrapper]) -> list[Wrapper]:
    """What must come before these wrappers, if the file is in reverse and none of them sorts it."""
    if any(wrapper.unordered for wrapper in wrappers) or not is_newest_first(block):
        return []
    return [NewestFirst(deepcopy(wrappers[0]) if wrappers else None)]


def _known_wrapper(sample: list[bytes], found: list[Wrapper]) -> Wrapper | None:
    unused = (kind for kind in known.line_wrappers() if kind not in map(type, found))
    return next((kind() for kind in unused if _has(sample, kind.signature)), None)


def _has(sample: list[bytes], signature: re.Pattern[bytes]) -> bool:
    # A search tries `^` at every byte, which costs a third of the time where lines are long.
    if signature.pattern.startswith(b"(?m)^"):
        return any(map(signature.match, sample))
    return bool(signature.search(b"\n".join(sample)))


def _margin(block: bytes, sample: list[bytes], found: list[Wrapper]) -> Margin | None:
    if sum(isinstance(each, Margin) for each in found) >= _MOST_MARGINS:
        return None
    if not margin.is_suspected(sample):
        return None
    # A time can stand anywhere in a margin, and is one of its fields.
    inner = [kind.signature for kind in known.line_wrappers() if kind.name != "timestamps"]
    return margin.learn(_peeled(_sample(block, _MANY_LINES), found), block, inner)


def _peeled(sample: list[bytes], wrappers: list[Wrapper]) -> list[bytes]:
    for trial in map(Peeler, deepcopy(wrappers)):
        lines = trial.feed([Line(text, file=0, number=0) for text in sample])
        sample = [line.text for line in lines + trial.end_file() + trial.end_family()]
    return sample


def _sample(text: bytes, count: int) -> list[bytes]:
    """Lines from the start, from the first record on, of a known kind, and from the end."""
    record = _RECORD.search(text)
    middle = text.rfind(b"\n", 0, record.start()) + 1 if record else 0
    lines = text.split(b"\n", count)[:count]
    if middle:
        lines += text[middle:].split(b"\n", count)[:count]
    of_node = _OF_A_NODE.search(text) if b"]: " in text else None
    for found in filter(None, [of_node, margin.KNOWN_END.search(text)]):
        lines.append(text[text.rfind(b"\n", 0, found.start()) + 1 : found.end()])
    lines += text.rsplit(b"\n", count)[-count:]
    return [line for line in dict.fromkeys(lines) if line.strip()]


# Programs that write to one stream with no margin, and differ only in their pids.

_CONTROLLERS_SIGNS = (b" controllermanager.go:", b"Starting Kubernetes Scheduler")


class Pids(Wrapper):
    name = "pids"
    signature = re.compile(f"(?m)^{KLOG_PID}".encode())

    def peel(self, line: bytes) -> Peeled | None:
        found = self.signature.match(line)
        return found and Peeled(line, owner=Owner(found[1]))


def take_turns(block: bytes) -> bool:
    """Whether a controller logs here, and a pid comes back. In k3s all have the same one."""
    if not has_any(block, _CONTROLLERS_SIGNS):
        return False
    turns = [pid for pid, _ in groupby(Pids.signature.findall(block))]
    return len(turns) > len(set(turns))

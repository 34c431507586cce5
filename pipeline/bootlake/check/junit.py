"""The result of `check` as JUnit XML, which CI systems show as failed tests."""

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

import polars as pl

from bootlake.check.outcomes import place
from bootlake.config import FINDINGS
from bootlake.terminal import visible

NotJudged = Sequence[tuple[str, str]]  # each kind of finding, or `all`, with the reason


def document(findings: pl.DataFrame, not_judged: NotJudged) -> bytes:
    """One test case for each finding, and one for each kind that has none."""
    suite = ElementTree.Element("testsuite", name="bootlake check")
    suite.extend(list(_cases(findings, not_judged)))
    counts = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": "0",
        "skipped": str(len(suite.findall("*/skipped"))),
    }
    suite.attrib |= counts
    notes = (_xml(f"could not judge {kind}: {why}") for kind, why in not_judged)
    ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    root = ElementTree.Element("testsuites", counts)
    root.append(suite)
    ElementTree.indent(root)
    text: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return text + b"\n"


def _cases(findings: pl.DataFrame, not_judged: NotJudged) -> Iterator[ElementTree.Element]:
    for row in findings.iter_rows(named=True):
        name = " ".join(filter(None, [f"{row['finding']}: {row['subject']}", row["cohort"]]))
        why = row["why"] and f"cause: {row['why']}"
        example = [row["title"], row["ts"], place(row), row["url"]]
        facts = [row["changed"], why, row["evidence"], *example]
        evidence = ", ".join(map(str, filter(None, facts)))
        if row["acknowledged"]:
            yield _case(row["finding"], name, "skipped", f"acknowledged: {row['acknowledged']}")
        else:
            yield _case(row["finding"], name, "failure", row["detail"], evidence)
    for kind in FINDINGS:
        why = "; ".join(reason for finding, reason in not_judged if finding in (kind, "all"))
        if kind not in findings["finding"]:
            yield _case(kind, kind, "skipped" if why else None, f"not judged: {why}")


def _case(
    kind: str, name: str, result: str | None, message: str, text: str = ""
) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=f"bootlake.{kind}", name=_xml(name))
    if result:
        ElementTree.SubElement(case, result, message=_xml(message)).text = _xml(text)
    return case


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", visible(text))

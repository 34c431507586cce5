"""The report as a chat message: every job's verdict and each finding, in Markdown.

Where room is short it leaves out the links first. Then it tells a finding that several jobs share
only once, and counts the jobs with no finding. Findings go last, and new messages first of those.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bootlake.check.finding import Finding, Reported, counted
from bootlake.check.news import Ended
from bootlake.check.verdict import CheckResult, remarks
from bootlake.output.formats import markdown_text
from bootlake.output.report import words
from bootlake.output.report.night import Night
from bootlake.output.statuses import KIND_IN_WORDS, Level, Status, most_pressing
from bootlake.schema import Row
from bootlake.terminal import visible

_MOST_BYTES = 3000  # and so no more characters, however a chat counts them
_FINDINGS_AT_MOST = 200
_CALM: Sequence[Level] = ("idle", "ok")
_NO_FINDINGS: Sequence[Level] = (*_CALM, "acknowledged", "unsure", "warning")
_EVERY_LEVEL: Sequence[Level] = (*_NO_FINDINGS, "bad")


class Detail(NamedTuple):
    finding_length: int
    cause_length: int  # 0 leaves it out
    has_examples: bool = False  # with links, and with why something was not judged
    # The levels of verdict whose jobs are only counted, and not named.
    counted_levels: Sequence[Level] = ()
    is_grouped: bool = False  # a finding that several jobs have alike stands once
    finding_count: int = _FINDINGS_AT_MOST


def markdown(night: Night) -> str:
    """With as much detail as fits."""
    result, names = night.result, _names(night.statuses)
    texts = ("\n".join(_lines(night, names, detail)) + "\n" for detail in _details(result))
    fitting = (text for text in texts if len(text.encode()) <= _MOST_BYTES)
    return next(fitting, f"## bootlake: {_text(result.verdict, 900)}\n")


def _details(result: CheckResult) -> Iterator[Detail]:
    """From the most to the least. Findings are left out last, and are then counted."""
    yield Detail(400, 200, has_examples=True)
    yield Detail(300, 160)
    yield Detail(110, 70)
    for levels in ((), _CALM, _NO_FINDINGS):
        yield Detail(80, 70, counted_levels=levels, is_grouped=True)
        yield Detail(80, 0, counted_levels=levels, is_grouped=True)
    most = min(result.findings.height, _FINDINGS_AT_MOST)
    grave = (result.open_findings["finding"] != "new_message").sum()
    # Naming every job is worth more than new messages, and less than what got slower or broke.
    for levels, least in (((), int(grave)), (_EVERY_LEVEL, 0)):
        for count in range(most, least - 1, -1):
            yield Detail(80, 0, counted_levels=levels, is_grouped=True, finding_count=count)


def _names(statuses: Sequence[Status]) -> dict[str, str]:
    """A job's own name will do where it has only one cohort."""
    counts = Counter(map(words.job, statuses))
    return {
        each.name: words.job(each) if counts[words.job(each)] == 1 else words.title(each)
        for each in statuses
    }


def _lines(night: Night, names: dict[str, str], detail: Detail) -> Iterator[str]:
    result, statuses = night.result, night.statuses
    yield f"## bootlake: {_text(result.verdict, 900)}"
    yield from ("", _text(words.span(night.selection), 250))
    for remark in () if result.quiet_since else remarks(result.not_judged_anywhere)[:2]:
        yield from ("", _text(words.sentence(remark).replace("`", ""), 200))
    shown = most_pressing(statuses, detail.finding_count)
    new = [each for each in shown if each[1].row["is_new"] and not each[1].row["acknowledged"]]
    has_past = result.told_endings or not result.findings["is_new"].all()
    if not has_past:
        new = shown
    if new or (result.findings.height and not has_past):
        yield from ("", "### New" if has_past else "### Findings", "")
    if detail.is_grouped:
        yield from _grouped_lines(new, names, detail)
    else:
        for status, reported in new:
            yield from _finding_lines(night, names[status.name], status, reported.row, detail)
    if endings := result.told_endings:
        yield from ("", "### Fixed" if result.fixed else "### Ended", "")
        yield from _ending_lines(endings, names, detail)
    if old := shown[len(new) :]:
        yield from ("", "### Still standing", "")
        yield from _standing_lines(result, old, names, detail)
    if more := result.findings.height - len(shown):
        yield f"- {counted(more, 'more finding')}, which check.csv lists"
    # Where room is short, a job's findings stand for its verdict.
    told = set() if detail.has_examples else {status.name for status, _ in shown}
    rest = [each for each in statuses if not (each.name in told and each.open_findings)]
    if rest:
        yield from ("", "### Jobs" if len(rest) == len(statuses) else "### Other jobs", "")
        yield from _verdict_lines(rest, names, detail)


def _gist(status: Status, row: Row, length: int) -> str:
    """A message comes last in its sentence, after some 80 characters."""
    sentence = words.finding(row, status.new_messages, max(length - 80, 60))
    return _text(sentence, max(length, 160) if row["finding"] == "new_message" else length)


def _finding_lines(
    night: Night, name: str, status: Status, row: Row, detail: Detail
) -> Iterator[str]:
    known = " (acknowledged)" if row["acknowledged"] else ""
    yield f"- **{_text(name, 100)}**{known}: {_gist(status, row, detail.finding_length)}"
    if row["changed"]:
        yield f"  - changed: {_text(words.changed(row), detail.finding_length)}"
    if row["step"] and row["cause"] != "step" and detail.cause_length:
        yield f"  - step: {_text(row['step'], detail.cause_length)}"
    if row["why"] and detail.cause_length:
        yield f"  - cause: {_text(words.why(row['why']), detail.cause_length)}"
    if detail.has_examples:
        # In angle brackets an address is a link as it stands, so it must hold none itself.
        is_link = words.is_link(row["url"]) and not {"<", ">"} & set(row["url"])
        link = f"<{row['url']}> " if is_link else ""
        command = visible(night.show_command(row))
        is_safe = not set("`<@") & set(command)
        yield f"  - example: {link}" + (f"`{command}`" if is_safe else _text(command, 2000))


def _ending_lines(endings: list[Ended], names: dict[str, str], detail: Detail) -> Iterator[str]:
    most = min(detail.finding_count, 5) if detail.is_grouped else _FINDINGS_AT_MOST
    for each in endings[:most]:
        name = names.get(each.row["cohort"]) or each.row["cohort"]
        yield f"- **{_text(name, 100)}**: {_text(words.ended(each), detail.finding_length + 100)}"
    if more := len(endings[most:]):
        yield f"- {more:,} more, which changes.csv lists"


def _standing_lines(
    result: CheckResult, old: list[tuple[Status, Reported]], names: dict[str, str], detail: Detail
) -> Iterator[str]:
    if detail.is_grouped:
        yield from _grouped_lines(old, names, detail)
        return
    for status, reported in old:
        known = "acknowledged, " if reported.row["acknowledged"] else ""
        age = counted(result.age_days(reported.row), "day")
        gist = _gist(status, reported.row, detail.finding_length)
        yield f"- **{_text(names[status.name], 100)}** ({known}{age} old): {gist}"


def _grouped_lines(
    shown: list[tuple[Status, Reported]], names: dict[str, str], detail: Detail
) -> Iterator[str]:
    jobs: dict[str, list[str]] = {}
    for status, reported in shown:
        finding, row = reported
        kind = KIND_IN_WORDS[finding.finding] + (", acknowledged" if row["acknowledged"] else "")
        since, subject = row["since"], words.subject_of(row["finding"], row["subject"])
        subject = words.told_apart(subject, status.new_messages, detail.finding_length)
        facts = [
            _text(subject, detail.finding_length),
            "in some clusters" if finding.shape == "tail" else "",
            since and f"since {words.short_day(since)}",
            row["changed"] and f"changed {_text(words.changed(row), detail.finding_length)}",
        ]
        if finding.why and detail.cause_length:
            cause = re.split(r", | \(", words.why(finding.why))[0]  # its figures vary by job
            label = "likely cause" if "(likely" in finding.why else "cause"
            facts.append(f"{label} {_text(cause, detail.cause_length)}")
        job = f"{_text(names[status.name], 100)} {_figure(finding)}".rstrip()
        jobs.setdefault(f"**{kind}** ({'; '.join(filter(None, facts))})", []).append(job)
    for what, own in jobs.items():
        yield f"- {what.removesuffix(' ()')}: {', '.join(own)}"


def _figure(finding: Finding) -> str:
    before, now = finding.values
    if finding.finding == "slower":
        return words.change(now, before)
    if finding.finding == "budget":
        return words.duration(now)
    if finding.unit != "share":
        return ""
    count = finding.run_counts[1]
    affected = round(count * (1 - now if finding.finding == "missing" else now))
    return f"in {affected}/{count}"


def _verdict_lines(
    statuses: Sequence[Status], names: dict[str, str], detail: Detail
) -> Iterator[str]:
    """One for each verdict, with the jobs that have it."""
    by_verdict: dict[tuple[str, bool], list[Status]] = {}
    for status in statuses:
        level = status.verdicts[0].level
        verdict = ", ".join(each.words for each in status.verdicts)
        if is_counted := level in detail.counted_levels:
            # These verdicts vary, and would take a line each.
            general = {"bad": "findings", "warning": "failures, but no finding"}
            verdict = general.get(level, status.verdicts[0].words.lstrip("0123456789 "))
        by_verdict.setdefault((verdict, is_counted), []).append(status)
    for (verdict, is_counted), own in by_verdict.items():
        jobs = ", ".join(_text(names[status.name], 100) for status in own)
        yield f"- **{verdict}**: {counted(len(own), 'job') if is_counted else jobs}"
        for status in own:
            if detail.has_examples and status.doubt:
                doubt = words.with_short_names(status.doubt).replace("`", "")
                doubt += "; the page describes its clusters" * status.is_young
                yield f"  - {_text(names[status.name], 100)}: {_text(doubt, 250)}"


def _text(text: str, length: int) -> str:
    """A mention in a log line must not page anyone when the summary is posted."""
    return markdown_text(words.cut(text, length)).replace("@", "@\u200b")

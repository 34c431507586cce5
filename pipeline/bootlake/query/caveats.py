"""What the reader of a result must know."""

from collections.abc import Mapping

import polars as pl

from bootlake.query import syntax
from bootlake.query.session import Session
from bootlake.query.sql_files import Query

_COUNTS = "SELECT count(*) FILTER (traces_logged IS NOT TRUE), count(*) FROM runs"


def of_result(
    session: Session, query: Query, given: Mapping[str, object], result: pl.DataFrame
) -> list[str]:
    relations = session.relations
    if query.is_ours:
        uses = set(relations.used_by(query.text))
    else:
        uses = syntax.usage(session.connection, query.text).names & relations.all.keys()
    return [
        *query.caveats,
        *of_shown_runs(session, reads_traces="traces" in relations.behind(uses)),
        *cut_short(session, query, given, result),
    ]


def cut_short(
    session: Session, query: Query, given: Mapping[str, object], result: pl.DataFrame
) -> list[str]:
    limits = {query.limit} if query.is_ours else syntax.usage(session.connection, query.text).limits
    counts = {result.height}
    if query.is_ours and query.limit and "LIMIT $" not in query.text:  # it limits each cohort
        counts = set(result["cohort"].value_counts()["count"])
    return [
        f"only the first {value} rows are listed; `query` with -p {parameter.name}=N lists more"
        for parameter, value in query.values(given).items()
        if parameter.name in limits and value in counts
    ]


def of_shown_runs(session: Session, *, reads_traces: bool) -> list[str]:
    if not (reads_traces or session.selection.is_narrow):
        return []
    untraced_count, count = session.frame(_COUNTS).row(0)
    if not count and session.selection.is_narrow:
        return ["no run fits --since, --until and --where; `query overview` shows all"]
    remark = (
        f"{untraced_count} of {count} runs could not log traces (from 1.31 that takes "
        "--v=2) or are fragments with none, and are left out of every figure on slow requests"
    )
    return [remark] if untraced_count and reads_traces else []

"""What the reader of a result must know."""

from collections.abc import Mapping

import polars as pl

from bootlake.query import syntax
from bootlake.query.session import Session
from bootlake.query.sql_files import Query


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
        *(untraced(session) if "traces" in relations.behind(uses) else []),
        *cut_short(session, query, given, result),
        *none_chosen(session),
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


def untraced(session: Session) -> list[str]:
    (row,) = session.rows(
        "SELECT count(*) FILTER (traces_logged IS NOT TRUE) AS left_out, count(*) AS total"
        " FROM runs"
    )
    remark = (
        f"{row['left_out']} of {row['total']} runs could not log traces (from 1.31 that takes "
        "--v=2) or are fragments with none, and are left out of every figure on slow requests"
    )
    return [remark] if row["left_out"] else []


def none_chosen(session: Session) -> list[str]:
    is_narrow = session.selection.is_narrow
    if is_narrow and not session.rows("SELECT 1 FROM runs LIMIT 1"):
        return ["no run fits --since, --until and --where; `query overview` shows all"]
    return []

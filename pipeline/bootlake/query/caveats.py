"""What the reader of a result must know."""

from collections.abc import Mapping

import polars as pl

from bootlake.query import syntax
from bootlake.query.session import Session
from bootlake.query.sql_files import Query


def of_result(
    session: Session,
    query: Query,
    given: Mapping[str, object],
    result: pl.DataFrame,
    *,
    split: bool,
) -> list[str]:
    uses = set(query.uses) if query.is_ours else syntax.usage(session.connection, query.text).names
    about_traces = "traces" in session.relations.behind(uses & session.relations.all.keys())
    return [
        *query.caveats,
        *(untraced(session) if about_traces else []),
        *cut_short(session, query, given, result),
        *(pooled(session) if query.pools and not split else []),
        *(unsplit(query, result) if split else []),
        *none_chosen(session),
    ]


def pooled(session: Session) -> list[str]:
    (row,) = session.rows("SELECT count(DISTINCT cohort) AS count FROM _runs", uses=["_runs"])
    if row["count"] < 2:
        return []
    return [
        f"{row['count']} cohorts are pooled, and jobs that differ blur each other's figures; "
        f"`query` and `export` split them with --by {session.selection.by[0]}"
    ]


def unsplit(query: Query, result: pl.DataFrame) -> list[str]:
    if "cohort" in result.columns:
        return []
    how = "" if query.is_ours else "; to split it, group it by `runs.cohort`"
    return [f"--by does not split {query.name}{how}"]


def cut_short(
    session: Session, query: Query, given: Mapping[str, object], result: pl.DataFrame
) -> list[str]:
    limits = {query.limit} if query.is_ours else syntax.usage(session.connection, query.text).limits
    return [
        f"only the first {value} rows are listed; `query` with -p {parameter.name}=N lists more"
        for parameter, value in query.values(given).items()
        if parameter.name in limits and value == result.height
    ]


def untraced(session: Session) -> list[str]:
    (row,) = session.rows(
        "SELECT count(*) FILTER (traces_logged IS NOT TRUE) AS left_out, count(*) AS total"
        " FROM _runs",
        uses=["_runs"],
    )
    remark = (
        f"{row['left_out']} of {row['total']} runs could not log traces (from 1.31 that takes "
        "--v=2) or are fragments with none, and are left out of every figure on slow requests"
    )
    return [remark] if row["left_out"] else []


def none_chosen(session: Session) -> list[str]:
    is_narrow = session.selection.is_narrow
    if is_narrow and not session.rows("SELECT 1 FROM _runs LIMIT 1", uses=["_runs"]):
        return ["no run fits --since, --until and --where; `query overview` shows all"]
    return []

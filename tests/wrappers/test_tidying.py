"""Logs as people save and paste them."""

import polars as pl
import pytest

from logs import lines, sample
from stores import misread, table

SAVED = {
    "title": lambda text: "API server log\n\n" + text,
    "prompt": lambda text: f"$ kubectl logs kube-apiserver-n1\n{text}\n$ ",
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "web page": lambda text: text.replace("  ", " \u00a0"),
    "fence": lambda text: f"```\n{text}\n```\n",
    "double spacing": lambda text: "\n\n" + text.replace("\n", "\n\n") + "\n\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "indent": lambda text: "".join("    " + line for line in lines(text)),
    "line numbers": lambda text: "".join(f"{n:6}\t{line}" for n, line in enumerate(lines(text), 1)),
    "compose": lambda text: "".join("api-1  | " + line for line in lines(text)),
}


def read(lake):
    records = table(lake, "events").filter(pl.col("format") != "bare")
    return (
        records["run_id", "ts", "kind", "subject", "template"].rows(),
        *(table(lake, name).drop("seq").rows() for name in ("traces", "trace_steps")),
    )


@pytest.mark.parametrize("number", [2, 4])
def test_log_as_people_save_it(number):
    assert misread(SAVED, sample(number), read) == []

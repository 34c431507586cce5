"""Logs as people save and paste them."""

import pytest

from logs import lines, sample
from stores import ingested, table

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


@pytest.mark.parametrize("number", [2, 4])
@pytest.mark.parametrize("save", SAVED)
def test_log_as_people_save_it(save, number):
    def read(text):
        lake = ingested(text)
        records = lake.sql(
            "SELECT run_id, ts, kind, subject, template FROM events"
            " WHERE format != 'bare' ORDER BY seq"
        )
        traces = table(lake, "traces").drop("seq")
        return records.rows(), traces.rows(), table(lake, "trace_steps").drop("seq").rows()

    assert read(SAVED[save](sample(number))) == read(sample(number))

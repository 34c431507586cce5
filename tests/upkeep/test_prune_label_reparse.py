"""`store prune`, `store label` and `store reparse`."""

import shutil
from dataclasses import replace
from pathlib import Path

from bootlake.components.apiserver import parser
from logs import SAMPLES, log, sample, write
from stores import edit_manifest, rows, table


def test_pruned_runs_stay_out_unless_forced(copy, samples):
    assert copy.prune(before="2026-05-29", dry_run=True).height == 3
    assert rows(copy) == rows(samples)
    copy.prune(before="2026-05-29")
    copy.prune(runs="004")
    copy.verify()
    assert table(copy, "events").height == 177
    write("again/a.log", sample(3) + "\n")
    summary = copy.ingest(SAMPLES, "again", labels={"a": "b"})
    assert (summary.added, summary.pruned) == (0, 4)
    copy.verify()
    assert copy.ingest(SAMPLES, force=True).added == 4
    assert rows(copy, ["labels"]) == rows(samples, ["labels"])


def test_label_outlasts_later_ingests(lake):
    lake.ingest(write("a.log", log()), labels={"result": "running"})
    lake.label("a.log", {"result": "failed"})
    lake.ingest(write("a.log", log((1, "more"))), labels={"result": "running", "job": "x"})
    assert table(lake, "runs")["labels"].to_list() == [{"job": "x", "result": "failed"}]


def test_reparse_applies_todays_rules_with_no_raw_log(lake, samples, monkeypatch):
    shutil.copytree(SAMPLES, "logs")
    with monkeypatch.context() as patch:
        unknown = (replace(rule, phrases=(f"no {rule.kind}",)) for rule in parser.RULES[2:])
        patch.setattr(parser, "RULES", (*parser.RULES[:2], *unknown))
        lake.ingest(Path("logs").iterdir())
    shutil.rmtree("logs")
    assert table(lake, "allocations").is_empty()
    edit_manifest(
        lake, lambda m: [p.update(parser_version=0) for p in m["parts"] if p["parser_version"]]
    )
    assert lake.info()["parser_version"].min() == 0
    assert lake.reparse() == 5
    assert rows(lake, ["source_id", "path"]) == rows(samples, ["source_id", "path"])
    assert lake.info()["parser_version"].min() >= 1

"""A generated month of four Prow and Zuul jobs, against the generator's own truth."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from pytest import approx

from benchmarks.month import JOBS, LAST_DAY, findings, write_month
from stores import bootlake

pytestmark = pytest.mark.slow


def found(result):
    return sorted(result.findings["finding", "subject", "cohort"].rows())


def test_each_fault_gives_one_finding_that_links_to_a_faulty_build(month):
    lake, builds = month
    result = lake.check(until=LAST_DAY)
    assert found(result) == findings() and len(findings()) == 3
    by_url = {build.url: build for build in builds}
    examples = {kind: by_url[url] for kind, url in result.findings["finding", "url"].rows()}
    assert {build.started_at.date() for build in examples.values()} == {LAST_DAY}
    assert (examples["failing"].node_count, examples["missing"].node_count) == (0, 2)
    assert result.findings["since", "changed"].rows() == [
        (LAST_DAY, None),
        (LAST_DAY, None),
        (date(2026, 6, 28), "version v1.30.3 -> v1.30.4"),
    ]


@pytest.mark.parametrize("until", ["2026-06-26", "2026-06-27"], ids=["quiet night", "Saturday"])
def test_night_with_no_fault_gives_no_finding(month, until):
    assert found(month[0].check(until=until)) == []


def test_findings_of_a_job_do_not_depend_on_the_others(month, lake):
    write_month(Path("logs"), 1, JOBS[:2], day_count=17)
    # This one runs on days on which the others do not, and must not shorten their baseline.
    write_month(Path("logs"), 2, [replace(JOBS[3], works_weekends=True)], day_count=2)
    lake.ingest("logs")
    alone, together = (
        each.check(until=LAST_DAY).findings.drop("path") for each in (lake, month[0])
    )
    assert alone.height == 2
    assert alone.rows() == together.filter(together["finding"] != "failing").rows()


def test_by_none_pools_all_jobs(month, no_causes):
    assert set(month[0].check(until=LAST_DAY, by="none").findings["cohort"]) == {None}


def test_builds_and_clusters_are_the_generators(month):
    lake, builds = month
    rows = lake.sql(
        "SELECT url, builds.job, build, change, builds.started_at, builds.run_count, node_count,"
        " total_s, result FROM builds LEFT JOIN clusters USING (build_id)"
    )
    expected = {
        b.url: (
            *(b.job, b.build, b.change, b.started_at, b.node_count, b.node_count or None),
            approx(max(b.reached.values()), abs=1e-5) if b.reached else None,
            b.result if "prow" in b.url else None,
        )
        for b in builds
    }
    assert {url: tuple(rest) for url, *rest in rows.iter_rows()} == expected
    assert rows.height == len(builds)


def test_every_milestone_is_reached_whichever_node_logs_it(month):
    lake, builds = month
    rows = lake.sql(
        "SELECT url, milestone, elapsed_s FROM milestones"
        " JOIN clusters USING (cluster_id) JOIN builds USING (build_id)"
    )
    expected = {(b.url, name): at for b in builds for name, at in b.reached.items()}
    assert {(url, name): at for url, name, at in rows.iter_rows()} == approx(expected, abs=1e-5)


def test_check_takes_several_by_and_names_builds_as_people_do(month):
    lake, builds = month
    options = ("--store", lake.path, "--until", LAST_DAY, "--by", "job", "--by", "build_type")
    done = bootlake("check", *options, without=["causes"])
    no_log = max((b for b in builds if not b.node_count), key=lambda build: build.started_at)
    assert done.returncode == 4 and "[job=kind-upgrade, build_type=periodic]" in done.stdout
    assert f" --store {lake.path} --until {LAST_DAY} --by job --by build_type)" in done.stdout
    zuul = next(build for build in builds if "zuul" in build.url)
    assert lake.show(f"{zuul.job}/{zuul.build[:8]}").build["url"] == zuul.url
    assert f"build kind-upgrade, {no_log.build}" in done.stdout and no_log.url in done.stdout

"""`--where` with `!=` and `*`."""

import pytest

from bootlake import BootlakeError, Lake
from logs import boot
from stores import bootlake, shared_fleet

JOBS = ("aio-cilium", "aio-calico", "aio_x", "100%", "kind")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    logs = {f"{job}/a.log": boot(1, pid=pid) for pid, job in enumerate(JOBS, 1)}
    logs["bare.log"] = boot(1, pid=9, version="v1.31.2")
    folder = tmp_path_factory.mktemp("jobs")
    return shared_fleet(folder, logs, label_from=r"/logs/(?P<job>[^/]+)/a\.log")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"job": "aio-*"}, {"aio-cilium", "aio-calico"}),
        ({"job": ["*o_*", "*%"]}, {"aio_x", "100%"}),
        ({"job!": ["aio*", "100%"]}, {"kind", None}),
        ({"job": "aio-*", "job!": "*calico"}, {"aio-cilium"}),
        ({"job!": "*"}, {None}),
        ({"version!": "1.30"}, {None}),
        ({"version": "1.31*"}, {None}),
    ],
    ids=range(7),
)
def test_runs_that_are_chosen(jobs, where, expected):
    assert set(jobs.sql("SELECT labels['job'] FROM runs", where=where).to_series()) == expected


def test_command_line_takes_both(jobs):
    where = ("--where", "job!=aio-c*", "--where", "job=aio*")
    done = bootlake("sql", "SELECT labels['job'] FROM runs", *where, "--store", jobs.path)
    assert (done.stdout.split()[2:], done.stderr) == (["aio_x"], "")


def test_pattern_that_fits_nothing_stops_a_check_unless_it_only_leaves_out(jobs):
    with pytest.raises(BootlakeError, match=r"nothing in the store has job=oia-\*"):
        jobs.check(where={"job": "oia-*"})
    remarks = []
    Lake(jobs.path, notify=remarks.append).check(where={"job!": "knid"})
    assert remarks == ["nothing in the store has job=knid; the nearest value is 'kind'"]


def test_show_keeps_to_the_runs_own_job_under_a_pattern(jobs):
    run_id = jobs.sql("SELECT run_id FROM runs", where={"job": "aio-cilium"}).item()
    assert jobs.show(run_id, where={"job": "aio-*"}).run["cohort"] == "job=aio-cilium"

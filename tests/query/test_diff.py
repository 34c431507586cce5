"""`diff`, on two builds whose differences are known."""

import pytest

from ci_nights import CI
from logs import allocated, boot, day, group
from stores import bootlake, shared_fleet


def text(night, times, port, *messages, **options):
    records = [(0, f'FLAG: --secure-port="{port}"'), (0, 'FLAG: --v="2"')]
    records += [(at, group(name)) for name, at in times.items()]
    records += [(6, allocated("kube-system/kube-dns")), *((99, each) for each in messages)]
    return boot(2, *records, start=day(night), **options)


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    name = "W Terminating all watchers from cacher foo{}.example.com".format
    logs = {
        "old/b1/log": text(
            0, {"a.io": 40, "old.io": 45, "b.io": 50}, 6443, name("q7xk2"), "W gone"
        ),
        "new/b2/log": text(
            *(1, {"a.io": 70, "b.io": 80, "new.io": 85}, 443, name("b4nn9"), *["E \x1b[2Jnew"] * 2),
            version="v1.31.0",
        ),
    }
    pattern = r"/logs/(?P<image>\w+)/(?P<build>\w+)/"
    return shared_fleet(
        tmp_path_factory.mktemp("two"), logs, label_from=pattern, labels={"job": "j"}
    )


def test_rows(builds):
    rows = builds.diff("j/b1", "j/b2")
    assert rows.drop_nulls("change_s")["what", "subject", "a_s", "b_s", "change_s"].rows() == [
        ("phase", "start -> serving", 2, 2, 0),
        ("phase", "serving -> service:kube-system/kube-dns", 4, 4, 0),
        ("phase", "service:kube-system/kube-dns -> group:a.io", 34, 64, 30),
        ("phase", "group:a.io -> group:b.io", 10, 10, 0),
        ("total", "start -> group:b.io", 50, 80, 30),
    ]
    assert rows.filter(what="add-on")["subject", "a_s", "b_s"].rows() == [
        ("group:old.io", 45, None),
        ("group:new.io", None, 85),
    ]
    texts = rows.filter(rows["what"].is_in(["version", "label", "flag", "message"]))
    assert texts["what", "subject", "a", "b"].rows() == [
        ("version", "version", "v1.30.3", "v1.31.0"),
        ("label", "build", "b1", "b2"),
        ("label", "image", "old", "new"),
        ("flag", "--secure-port", "6443", "443"),
        ("message", "\x1b[2Jnew", "0", "2"),
        ("message", "gone", "1", "0"),
    ]


def test_command_prints_log_text_as_text(builds):
    done = bootlake("diff", "b1", "b2", "--store", builds.path)
    assert done.returncode == 0 and "\x1b" not in done.stdout
    assert "34.00    64.00   +30.00  service:kube-system/kube-dns -> group:a.io" in done.stdout


def test_build_with_no_log_has_only_its_labels(lake):
    ci = CI(first_number=101)
    ci.build(0), ci.build(1, result="FAILURE", log=False)
    lake.ingest("logs")
    rows = lake.diff("aio/101", "aio/102")
    assert rows.filter(subject="result")["b"].item() == "FAILURE"
    assert "phase" not in rows["what"]

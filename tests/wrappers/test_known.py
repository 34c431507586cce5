"""Each wrapper is found, and gives the rows of the plain log."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bootlake.wrappers import known
from logs import TEXTS, lines, log, sample, write
from stores import clean, content, ingested, table
from wrapping import ENCODINGS, PACKINGS, WRAPPERS, as_bytes


@pytest.mark.parametrize(
    "prefix",
    [
        "2026-12-25T09:59:20.123456789Z ",
        "[pod/a/kube-apiserver] 2026-12-25T09:59:20.123456789Z ",
        "2026-12-25T09:59:20+0000 n1 kube-apiserver[812]: ",
        "2026-12-25T09:59:20+0000 n1 kube-apiserver: ",
        "2026-12-25T09:59:20.123456789Z stderr F ",
        "[2026-12-25T09:59:20.123Z] ",
    ],
)
def test_json_log_behind_a_prefix(prefix):
    wrapped = ingested("".join(prefix + line for line in lines(TEXTS["json"])))
    assert content(wrapped)["events"] == clean("json")["events"]


def test_log_in_an_unknown_wrapper_is_listed_whatever_its_name(lake):
    write("logs/a.log", log())
    write("logs/export.csv", "".join(f'1,"{line.strip()}"\n' for line in lines(sample(2))))
    lake.ingest("logs")
    assert "no known wrapper" in lake.query("ingest_problems")["reason"].item()


@pytest.mark.parametrize(
    ("wrapper", "name"),
    [
        *((wrapper, "lines") for wrapper in WRAPPERS),
        *((wrapper, "flat") for wrapper in ("cri-split", "journal", "minikube")),
    ],
)
def test_every_wrapper_gives_the_same_rows(wrapper, name):
    assert content(ingested(WRAPPERS[wrapper](TEXTS[name]))) == clean(name)


@pytest.mark.slow
@given(
    *(st.sampled_from(list(each)) for each in (("lines", "flat"), WRAPPERS, ENCODINGS, PACKINGS))
)
def test_wrappers_encodings_and_packings_combine(name, wrapper, encoding, packing):
    data = PACKINGS[packing](ENCODINGS[encoding](as_bytes(WRAPPERS[wrapper](TEXTS[name]))))
    assert content(ingested(data)) == clean(name)


@pytest.mark.parametrize("kind", known.everything(), ids=lambda kind: kind.name)
def test_wrapper_is_found_in_its_samples_and_peels_them(kind):
    assert kind.samples
    for wrapped, plain in kind.samples.items():
        lake, expected = ingested(wrapped + b"\n"), ingested(plain + b"\n")
        assert table(lake, "sources")["wrapper"].item() == kind.name
        assert content(lake)["events"] == content(expected)["events"]


def test_new_wrapper_is_one_new_file(release, lake):
    release.append(
        "wrappers/known/quoted.py",
        """
        import re
        from bootlake.wrappers.wrapper import Peeled, Wrapper

        class Quoted(Wrapper):
            name = "quoted"
            signature = re.compile(rb'(?m)^line="(.*)"$')

            def peel(self, line):
                return Peeled(self.signature.match(line)[1])
        """,
    )
    wrapped = "".join(f'line="{line}"\n' for line in sample(2).splitlines())
    release.run("ingest", write("a.log", wrapped), "--store", lake.path)
    assert content(lake) == clean("lines")
    assert table(lake, "sources")["wrapper"].item() == "quoted"

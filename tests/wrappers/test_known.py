"""Each wrapper is found, and gives the rows of the plain log."""

import random

import pytest

from bootlake.wrappers import known
from logs import TEXTS, lines, log, sample, write
from stores import apart, clean, content, each_ingested, misread, table
from wrapping import ENCODINGS, PACKINGS, WRAPPERS, as_bytes


def test_json_log_behind_a_prefix():
    prefixes = [
        "2026-12-25T09:59:20.123456789Z ",
        "[pod/a/kube-apiserver] 2026-12-25T09:59:20.123456789Z ",
        "2026-12-25T09:59:20+0000 n1 kube-apiserver[812]: ",
        "2026-12-25T09:59:20+0000 n1 kube-apiserver: ",
        "2026-12-25T09:59:20.123456789Z stderr F ",
        "[2026-12-25T09:59:20.123Z] ",
    ]
    forms = {own: lambda text, own=own: "".join(own + x for x in lines(text)) for own in prefixes}
    assert misread(forms, TEXTS["json"], lambda lake: content(lake)["events"]) == []


def test_log_in_an_unknown_wrapper_is_listed_whatever_its_name(lake):
    write("logs/a.log", log())
    write("logs/export.csv", "".join(f'1,"{line.strip()}"\n' for line in lines(sample(2))))
    lake.ingest("logs")
    assert "no known wrapper" in lake.query("ingest_problems")["reason"].item()


def test_every_wrapper_gives_the_same_rows():
    assert misread(WRAPPERS, TEXTS["lines"]) == []
    for_flat = {name: WRAPPERS[name] for name in ("cri-split", "journal", "minikube")}
    assert misread(for_flat, TEXTS["flat"]) == []


@pytest.mark.parametrize("name", ["lines", "flat"])
def test_wrappers_encodings_and_packings_combine(name):
    def form(wrapper, encoding, packing):
        wrap, encode, pack = WRAPPERS[wrapper], ENCODINGS[encoding], PACKINGS[packing]
        return lambda text: pack(encode(as_bytes(wrap(text))))

    rng, kinds = random.Random(name), (WRAPPERS, ENCODINGS, PACKINGS)
    chosen = [tuple(rng.choice(list(each)) for each in kinds) for _ in range(8)]
    assert misread({each: form(*each) for each in chosen}, TEXTS[name]) == []


def test_each_wrapper_is_found_in_its_samples_and_peels_them():
    assert all(kind.samples for kind in known.everything())
    names, *forms = zip(
        *((kind.name, *each) for kind in known.everything() for each in kind.samples.items()),
        strict=True,
    )
    wrapped, bare = (each_ingested(apart(f"{x.decode()}\n" for x in own)) for own in forms)
    for name, own, expected in zip(names, wrapped, bare, strict=True):
        assert table(own, "sources")["wrapper"].item() == name
        assert content(own)["events"] == content(expected)["events"] != [], name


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

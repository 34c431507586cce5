"""`bootlake.toml`."""

from pathlib import Path

import pytest

from bootlake import BootlakeError, Lake, config
from logs import SAMPLES, write


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stor = 'x'", "unknown key 'stor'"),
        ("[[acknowledged]]\nfinding = 'slower'\nwhy = 'x'", "unknown key 'acknowledged.why'"),
        ("[[acknowledged]]\nfinding = 'slower'", "needs a 'reason'"),
        ("[budgets]\nserving = '3s'", "budget of 'serving'"),
        ("chain = 3", "'chain' must be"),
        ("[budgets]\nserving = true", "budget of 'serving'"),
        ("[budgets]\nserving = 0", "budget of 'serving'"),
        ("[budgets]\nserving = nan", "budget of 'serving'"),
        ("[budgets]\ngroup.io = 3", "budget of 'group'"),
        ("budgets = 3", "'budgets' must be a table"),
        ("store = 3", "'store' must be"),
        ("label_from = [1]", "'label_from' must be"),
        ("chain = ['serving', 'serving']", "each milestone once"),
        ("chain = ['resource:pods']", "no `resource:` milestone"),
        ("[[acknowledged]]\nfinding = 'slow'\nreason = 'x'", "'acknowledged.finding' must be 'no_"),
        ("[[acknowledged]]\nfinding = 'slower'\nreason = ' '", "needs a 'reason'"),
        ("[acknowledged]\nfinding = 'slower'", "'acknowledged' must be"),
        ("[jobs.a]\nchian = []", "unknown key 'jobs.a.chian'"),
        ("[jobs.a.budgets]\nserving = -1", "budget of 'serving'"),
        ("[jobs.a]\nchain = ['resource:pods']", "no `resource:` milestone"),
        ("[jobs.a]\ndone = ''", "'jobs.a.done' must name a milestone"),
        ("[[milestones]]\nname = 'a'", "needs a 'pattern'"),
        ("[[milestones]]\nname = 'group:a'\npattern = 'x'", "needs a name of its own"),
        ("[[milestones]]\nname = 'a'\npattern = '(?=x)'", "milestone 'a' is not valid"),
        ("store = ", "cannot read bootlake.toml"),
    ],
)
def test_wrong_settings_are_named(text, words):
    write("bootlake.toml", text)
    with pytest.raises(BootlakeError, match=words):
        Lake()


def test_where_the_store_is(tmp_path, monkeypatch):
    assert Lake().path == tmp_path / "bootlake-store"
    write("bootlake.toml", "\ufeffstore = 'a'\r\nlabel_from = ['/(?P<n>00\\d)_']")
    Lake().ingest(SAMPLES)
    assert Lake("a").sql("FROM runs", where={"n": "003"}).height == 1
    monkeypatch.setenv("BOOTLAKE_STORE", "b")
    assert (Lake().path, Lake("c").path) == (tmp_path / "b", tmp_path / "c")


def test_one_value_needs_no_brackets_and_paths_are_beside_the_file():
    text = "chain = 'serving'\nquery_folders = 'mine'\n[budgets]\nserving = 3"
    loaded = config.load(write("etc/a.toml", text.encode("utf-16")))
    assert (loaded.chain, loaded.query_folders) == (("serving",), (Path("etc/mine"),))
    assert (loaded.budgets, loaded.store) == ({"serving": 3}, Path("bootlake-store"))

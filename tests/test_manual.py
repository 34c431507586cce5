"""The manual's examples run, and say what the manual says they do."""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sysconfig

import pytest

from bootlake import Lake, config
from control_plane import RECORDINGS
from logs import ROOT, SAMPLES, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def pages_with(language):
    found = [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]
    assert found
    return pytest.mark.parametrize("page", found)


@pytest.fixture(autouse=True)
def _samples_as_in_the_checkout(_apart):
    shutil.copytree(SAMPLES, "data/samples")
    shutil.copytree(RECORDINGS, "tests/data/control-plane")


def demo_commands():
    """What `make demo` runs, without its set-up."""
    plan = subprocess.check_output(["make", "-nsC", ROOT, "demo"], text=True)
    return " && ".join(re.findall(r"/(bootlake .*)", plan))


@pages_with("console")
def test_commands_print_what_is_shown(page):
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block):
            printed = subprocess.check_output(
                demo_commands() if command == "make demo" else command,
                shell=True,
                stderr=subprocess.STDOUT,
                text=True,
                env=os.environ | {"PATH": path},
            )
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(shown, printed, flags), printed


@pages_with("sql")
def test_sql_gives_rows_on_the_samples(page, samples):
    for block in blocks(page, "sql"):
        assert samples.query(write("recipe.sql", block)).height, block


@pages_with("python")
def test_python_runs(page):
    for block in blocks(page, "python"):
        runpy.run_path(str(write("example.py", block)))


@pages_with("toml")
def test_settings_show_every_key(page):
    (block,) = blocks(page, "toml")
    shown = vars(config.load(write("example.toml", block)))
    assert [key for key, value in vars(config.Config()).items() if shown[key] == value] == []


def test_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert path.read_text() == text, f"{path.name} is stale: run `make docs`"


def test_every_method_of_lake_is_described():
    text = (ROOT / "docs" / "python.md").read_text()
    methods = [name for name, value in vars(Lake).items() if callable(value) and name[0] != "_"]
    assert [name for name in methods if f"`{name}(" not in text] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_architecture_names_each_module_once():
    text = (ROOT / "docs" / "architecture.md").read_text().partition("## Extending")[0]
    package = ROOT / "pipeline" / "bootlake"
    modules = [
        str(path.relative_to(package))
        for path in package.rglob("*.py")
        if not path.name.startswith("__") and path.parent.name != "known"
    ]
    assert sorted(re.findall(r"`([\w/]+\.py)`", text)) == sorted(modules)

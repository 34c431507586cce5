"""The manual's examples run, and say what the manual says they do."""

import doctest
import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sysconfig
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb
import polars as pl
import pytest

from bootlake import config
from forking import forked
from logs import ROOT, SAMPLES, boot, lines, log, write

pytestmark = pytest.mark.slow

README = ROOT / "README.md"
RECIPES = ROOT / "docs" / "sql.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
COMMAND_AND_OUTPUT = re.compile(r"(?m)^\$ (.*<<'END'\n(?s:.*?)\nEND|.*)\n((?:(?!\$ ).*\n)*)")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def pages_with(language, but=None):
    found = [page for page in PAGES if blocks(page, language) and page != but]
    assert found
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def _samples_as_in_the_checkout(_apart):
    shutil.copytree(SAMPLES, "data/samples")


def printed_by(command):
    if command.startswith("bootlake "):
        done = forked(shlex.split(command)[1:], 120, has_one_stream=True)
        return done.stdout, done.returncode
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        ["bash", "-c", command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"PATH": path},
    )
    return done.stdout, done.returncode


def assert_as_shown(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(shown, printed, flags), printed


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def serving(command, port):
    with subprocess.Popen(["bash", "-c", f"exec {command}"]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield
        finally:
            server.kill()


@pages_with("console", but=README)
def test_commands_print_what_is_shown(page):
    """A command must succeed, unless the page goes on to show its exit status."""
    port, status = free_port(), 0
    text = re.sub(r"\b8000\b", str(port), "".join(blocks(page, "console")))
    with ExitStack() as servers:
        for command, shown in COMMAND_AND_OUTPUT.findall(text):
            if command == "echo $?":
                printed, status = f"{status}\n", 0
            else:
                assert status == 0, command
                if command.endswith("&"):
                    servers.enter_context(serving(command.removesuffix("&"), port))
                    continue
                printed, status = printed_by(command)
            assert_as_shown(shown, printed)
    assert status == 0


def test_demo_prints_what_the_readme_shows_and_its_two_commands_work():
    Path(".venv").mkdir()
    Path(".venv/bin").symlink_to(sysconfig.get_path("scripts"))
    shutil.copy(ROOT / "Makefile", ".")
    ((command, shown),) = COMMAND_AND_OUTPUT.findall(*blocks(README, "console"))
    # The environment is there, so make must not install it again.
    printed, status = printed_by(f"{command} --no-print-directory --old-file .venv/.run")
    assert_as_shown(shown, printed)
    assert status == 0 and len(printed.splitlines()) < 40
    for suggested in printed.splitlines()[-2:]:
        printed, status = printed_by(suggested.removeprefix(".venv/bin/"))
        assert status == 0 and re.search("image_pull quay.io/cilium|wrote out/month", printed)
    html = Path("out/report.html").read_text()
    assert "Traces show 3 calls to the webhook" in html and "kube-apiserver.log:126" in html


def test_search_recipe_names_the_rotated_file_that_has_the_line(lake):
    older, newer = lines(log((1, "E connection refused"), (2, "E connection refused")))[3:]
    write("logs/kube-apiserver.log.1", log() + older)
    write("logs/kube-apiserver.log", newer)
    lake.ingest("logs")
    (recipe,) = (each for each in blocks(RECIPES, "sql") if "ILIKE" in each)
    found = lake.sql(recipe)["path", "line_number"].rows()
    assert [lines(Path(path).read_text())[number - 1] for path, number in found] == [older, newer]


@pages_with("sql")
def test_sql_gives_rows_on_the_samples(page, samples):
    for block in blocks(page, "sql"):
        assert samples.query(write("recipe.sql", block)).height, block


def test_pandas_polars_and_stock_duckdb_list_a_jobs_phases(lake, only_own_queries):
    lake.ingest("data/samples", labels={"job": "aio"})
    lake.ingest(write("other.log", boot(90)), labels={"job": "other"})
    lake.export("out")
    programs = [write(f"{n}.py", text) for n, text in enumerate(blocks(RECIPES, "python"))]
    frames = [runpy.run_path(str(path))["times"] for path in programs]
    for times in (*frames, *map(duckdb.sql, blocks(RECIPES, "duckdb"))):
        rows = pl.DataFrame(times)["to_milestone", "duration_s"]
        assert rows.row(0) == ("serving", pytest.approx(1.932, abs=0.001))
        assert rows.row(4) == ("group:gateway.networking.k8s.io", pytest.approx(32.302, abs=0.001))
    assert len(frames) == 2 and len(blocks(RECIPES, "duckdb")) == 1


def test_sql_in_the_changelog_runs(samples):
    text = (ROOT / "CHANGELOG.md").read_text()
    statements = re.findall(r"\| `((?:SELECT \w+[, ]|\w+ JOIN|\w+ WHERE)[^`]*)`", text)
    for each in statements:
        assert samples.sql(each if each.startswith("SELECT") else f"FROM {each}").height, each
    assert len(statements) >= 5


@pages_with("python", but=RECIPES)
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


def test_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in README.read_text()] == []


def test_links_lead_somewhere():
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_each_row_of_a_table_has_its_own_line():
    assert [page.name for page in PAGES if re.search(r"\| --- \|.*\w", page.read_text())] == []

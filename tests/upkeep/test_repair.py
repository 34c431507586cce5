"""`store repair`: whatever is damaged, the store comes back as it was."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from benchmarks.month import JOBS, write_month
from bootlake import BootlakeError, Lake
from bootlake.schema import ALL_TABLES, INPUTS, PRUNED
from control_plane import FILES, recorded
from logs import DATA, SAMPLES, log, write
from stores import (
    TABLES,
    bootlake,
    edit_manifest,
    files,
    flipped,
    part,
    plain,
    rows,
    rows_of_format,
    table,
)

pytestmark = pytest.mark.slow

NAMES = [each.name for each in ALL_TABLES]
WITH_EVENTS = ("events", "component_events", "requests")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Something in every table."""
    folder = tmp_path_factory.mktemp("original")
    write_month(folder / "logs" / "ci", 1, JOBS[1:3], day_count=1)
    for name in FILES:
        write(folder / "logs" / "recorded" / name, recorded("apiserver_starved/01", name))
    shutil.copytree(SAMPLES, folder / "logs" / "a")
    lake = Lake(folder / "store")
    lake.ingest(folder / "logs" / "a")
    lake.ingest(folder / "logs" / "ci", folder / "logs" / "recorded")
    lake.label("002_", {"told": "by a user"})
    lake.prune(runs="003_")
    return lake


@pytest.fixture(scope="module")
def as_it_was(original):
    return everything(original)


@pytest.fixture
def lake(original):
    return Lake(shutil.copytree(original.path, "store"))


def ingest_again(lake, original):
    return lake.ingest((original.path.parent / "logs").iterdir())


def everything(lake):
    """Whether a build's runs were ever taken out is ingest's own business."""
    found = {}
    for each in set(ALL_TABLES) - {INPUTS}:
        frame = pl.read_parquet(lake.path / "current" / each.name / "*.parquet").sort(each.key)
        frame = frame.filter("is_meant") if each is PRUNED else frame
        found[each.name] = frame.drop("ingested_at", "read_at", strict=False).to_dicts()
    return found


def test_all_but_events_comes_back_with_no_log(lake, original, as_it_was):
    damaged = {}
    for number, name in enumerate(name for name in NAMES if name not in WITH_EVENTS):
        path = part(lake, name)
        if number % 2:
            shutil.rmtree(path.parent)
        else:
            damaged[path.name] = flipped(path).read_bytes()
    assert lake.repair().is_empty()
    lake.verify()
    assert everything(lake) == as_it_was
    assert {p.name: p.read_bytes() for p in lake.path.glob("damaged/*/*/*.parquet")} == damaged
    summary = ingest_again(lake, original)
    assert (summary.added, summary.pruned) == (0, 1)


def test_runs_that_have_lost_events_are_listed_and_come_back(lake, original):
    names = plain(original, "SELECT run_name FROM runs WHERE starts_with(run_name, '00')")[
        "run_name"
    ]
    holder = next(
        path
        for path in (lake.path / "current" / "events").iterdir()
        if pl.read_parquet(path)["run_id"].n_unique() == len(names)
    )
    holder.unlink()
    before = files(lake)
    dry = bootlake("store", "repair", "--dry-run", "--store", lake.path, "--format", "json")
    assert files(lake) == before and not (lake.path / "damaged").exists()
    assert holder.name in dry.stderr
    lost = lake.repair()
    assert sorted(lost["run_name"]) == sorted(names) and lost["file_exists"].all()
    assert [row["run_id"] for row in json.loads(dry.stdout)] == lost["run_id"].to_list()
    lake.verify()
    assert "by a user" in next(lake.path.glob("damaged/*/taken-out.csv")).read_text()
    assert ingest_again(lake, original).added == 4
    assert rows(lake, ["labels"]) == rows(original, ["labels"])


def test_a_build_whose_runs_are_lost_does_not_seem_to_have_left_no_log(lake, original, as_it_was):
    for name in WITH_EVENTS:
        shutil.rmtree(lake.path / "current" / name)
    lost = lake.repair()
    assert lost.height == plain(original, "FROM runs").height + 4
    no_log = "SELECT build_id FROM builds WHERE run_count = 0 ORDER BY 1"
    assert plain(lake, no_log).rows() == plain(original, no_log).rows() != []
    ingest_again(lake, original)
    lake.label("002_", {"told": "by a user"})
    assert everything(lake) == as_it_was


def test_with_no_spare_a_run_is_taken_out_and_its_events_are_set_aside(lake, original):
    shutil.rmtree(lake.path / "spare")
    shutil.rmtree(lake.path / "current" / "runs")
    assert lake.repair().height == plain(original, "FROM runs").height
    lake.verify()
    kept = pl.read_parquet(lake.path / "damaged/*/events/*.parquet")
    assert kept.height == plain(original, "FROM events").height
    ingest_again(lake, original)
    assert rows(lake, ["labels"]) == rows(original, ["labels"])


def change_a_checksum(lake):
    edit_manifest(lake, lambda manifest: manifest["parts"][0].update(sha256="0" * 64))


def change_a_date(lake):
    def change(manifest):
        entry = next(each for each in manifest["parts"] if each["table"] == "events")
        entry.update(first_date="2001-01-01", last_date="2001-01-01")

    edit_manifest(lake, change)
    with pytest.raises(BootlakeError, match="dates"):
        lake.sql("FROM events", since="2026-01-01")


def call_a_part_empty(lake):
    name = part(lake, "runs").name
    edit_manifest(lake, lambda m: [p.update(rows=0) for p in m["parts"] if p["name"] == name])
    with pytest.raises(BootlakeError, match="manifest is damaged"):
        lake.ingest(write("new.log", log()))


def lose_manifest_and_small_parts(lake):
    (lake.path / "current" / "manifest.json").unlink()
    flipped(part(lake, "runs"))
    for name in ("_run_copies", "_sidecars"):
        part(lake, name).unlink()


@pytest.mark.parametrize(
    "damage",
    [
        lambda lake: write(lake.path / "current" / "manifest.json", b"\xff{"),
        change_a_checksum,
        change_a_date,
        call_a_part_empty,
        lose_manifest_and_small_parts,
        lambda lake: shutil.copy(part(lake, "events"), lake.path / "current/events/copy.parquet"),
    ],
    ids=["garbled", "checksum", "date", "empty", "lost", "stray"],
)
def test_manifest_is_mended(lake, as_it_was, damage):
    damage(lake)
    with pytest.raises(BootlakeError, match=r"damaged|missing") as raised:
        lake.verify()
    assert "store repair" in raised.value.help
    assert lake.repair().is_empty()
    lake.verify()
    assert everything(lake) == as_it_was


def test_backup_copied_over_the_store_takes_nothing_back(lake, original):
    lake.ingest(write("new.log", log()))
    lake.label("001_", {"told": "later"})
    lake.prune(runs="004_")
    expected = everything(lake)
    shutil.copytree(original.path / "current", lake.path / "current", dirs_exist_ok=True)
    assert lake.repair().is_empty()
    assert everything(lake) == expected


def test_checksums_of_an_old_format_are_read_from_a_manifest_that_is_cut_short():
    lake = Lake(shutil.copytree(DATA / "store-format-2", "old"))
    path, manifest = part(lake, "events"), lake.path / "current" / "manifest.json"
    write(path, path.read_bytes().replace(b"parquet-cpp", b"parquet-cpq"))
    write(manifest, manifest.read_bytes()[:-3])
    assert lake.repair(dry_run=True).height == 2


def test_damage_shows_though_the_manifest_is_lost_too(lake):
    (lake.path / "current" / "manifest.json").unlink()
    flipped(part(lake, "requests"))
    assert [Path(path).name for path in lake.repair()["path"]] == ["audit.log"]


@pytest.mark.parametrize("version", [1, 2])
def test_damaged_store_of_an_older_format(version):
    old = Lake(DATA / f"store-format-{version}")
    lake = Lake(shutil.copytree(old.path, "old"))
    flipped(part(lake, "traces"))
    assert lake.repair().is_empty()
    lake.verify()
    same = ("sources", "traces", "trace_steps", "allocations")
    assert rows_of_format(version, lake, same) == rows(old, tables=same)
    assert [table(lake, name).height for name in TABLES] == [table(old, n).height for n in TABLES]


def test_sound_store_is_left_as_it_is(lake):
    before = files(lake)
    assert lake.repair().is_empty() and files(lake) == before


def test_pruned_run_is_in_no_spare_of_its_table(lake):
    lake.prune(runs="001_")
    names = pl.concat(map(pl.read_parquet, (lake.path / "spare").glob("runs.*")))["run_name"]
    assert names.str.starts_with("002_").any() and not names.str.starts_with("001_").any()

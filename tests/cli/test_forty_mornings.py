"""One job through forty mornings: the news and the exit status of each that `nightly` runs on."""

import re
from pathlib import Path

import pytest

from bootlake import Lake
from ci_nights import CI, PHASE, date_of
from stores import nightly

pytestmark = pytest.mark.slow

ACKNOWLEDGED = f'[[acknowledged]]\nfinding = "slower"\nsubject = "{PHASE}"\nreason = "Larger."\n'
FORMERLY = '[jobs.aio-ovn]\nformerly = ["aio"]\n'
INTENDED = f'[[intended]]\njob = "aio-*"\nsince = {date_of(33)}\nreason = "The shop is gone."\n'
# The night, what its builds are like, a setting that is added, the news, and the exit status.
# With no news, `nightly` is not run: it would repeat the morning before or after.
MORNINGS = [
    *((night, {}, "", None, 0) for night in (12, 13, 14)),
    (15, {"slower": 2}, "", "new slower", 4),
    *((night, {"slower": 2}, "", None, 4) for night in (16, 17)),
    (18, {"slower": 2}, ACKNOWLEDGED, "acknowledged slower 4", 0),
    (19, {"slower": 2}, "", None, 0),
    (20, {"slower": 8}, "", "new slower", 4),
    (21, {"slower": 8}, "", "standing slower", 4),
    (22, {}, "", "fixed slower", 0),
    (23, {}, "", None, 0),
    (24, {}, "", "new no_runs", 4),  # the job has another name from here on
    (25, {}, FORMERLY, "fixed no_runs", 0),
    (26, {}, "", None, 0),
    (27, {}, "", "unread", 1),
    (28, {}, "", None, 0),
    (29, {}, "", "", 0),  # three more builds crash, and are uploaded a day late
    (30, {}, "", "new fatal", 4),
    (31, {}, "", "fixed fatal", 0),
    (32, {}, "", None, 0),
    (33, {"hangs": True}, "", "new missing", 4),
    *((night, {"hangs": True}, "", None, 4) for night in range(34, 49)),
    (49, {"hangs": True}, "", "standing missing 17", 4),
    (50, {"hangs": True}, INTENDED, "intended missing", 0),
    (51, {"hangs": True}, "", "", 0),
]


def news_in(done):
    """As the mail tells it."""
    news = ["unread"] if "Could not read" in done.stderr else []
    for line in done.stdout.splitlines():
        if ended := re.match(r"(fixed|intended|lapsed): (\w+)", line):
            news.append(f"{ended[1]} {ended[2]}")
        elif old := re.fullmatch(r"(\w+) \[.*\((acknowledged, )?(\d+) days? old\)", line):
            news.append(f"{'acknowledged' if old[2] else 'standing'} {old[1]} {old[3]}")
        elif new := re.match(r"(\w+) \[", line):
            news.append(f"new {new[1]}")
    return ", ".join(news)


def test_forty_mornings():
    ci, settings, told, pages = CI(), "", [], {}
    ci.nights(range(12))
    for night, fault, setting, news, _ in MORNINGS:
        ci.nights([night], "aio" if night < 24 else "aio-ovn", **fault)
        if night == 30:
            ci.nights([29], "aio-ovn", crashes=True, result="FAILURE")
        if news is None:
            continue
        Path("bootlake.toml").write_text(settings := settings + setting)
        if news == "unread":
            Path("logs").rename("unmounted")
        done = nightly("logs", "--out", "out", "--until", date_of(night))
        if news == "unread":
            Path("unmounted").rename("logs")
        own = news_in(done)
        # The age of a further step depends on whether it is told apart from the first.
        told.append((night, own.rpartition(" ")[0] if night == 21 else own, done.returncode))
        pages[night] = Path("out/report.md").read_text()
    assert len(MORNINGS) == 40
    assert told == [(n, news, status) for n, _, _, news, status in MORNINGS if news is not None]

    assert 'formerly = \\["aio"\\]' in pages[24]
    headline = pages[27].splitlines()[0].replace("\\", "")
    assert f"Could not read {Path('logs').resolve()} (No such file" in headline
    changes = Lake().query("changes", until=date_of(51)).reverse()
    assert changes["finding", "raised_on", "fixed_on", "status"].rows() == [
        ("slower", date_of(15), None, "worse"),
        ("slower", date_of(20), date_of(22), "fixed"),
        ("no_runs", date_of(24), date_of(25), "fixed"),
        ("fatal", date_of(30), date_of(31), "fixed"),
        ("missing", date_of(33), None, "intended"),
    ]
    assert changes["since"].to_list()[-2:] == [date_of(29), date_of(33)]
    Lake().verify()

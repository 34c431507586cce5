"""The built wheel, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from logs import ROOT, SAMPLES

pytestmark = pytest.mark.slow


def test_wheel_does_the_whole_job(tmp_path):
    for name in ("pipeline", "queries"):
        shutil.copytree(ROOT / name, f"source/{name}", ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd="source", check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("installed")
    shutil.rmtree("source")

    # -S keeps the editable install of the checkout out of sight; the dependencies stay in it.
    path = os.pathsep.join(
        [str(tmp_path / "installed"), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    )
    command = [
        sys.executable,
        "-S",
        "-m",
        "bootlake",
        "nightly",
        SAMPLES,
        "--out",
        "out",
        "--until",
        "2026-08-11",
    ]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)
    assert (tmp_path / "installed/bootlake/example/recordings.tar.xz").is_file()
    assert "traced 47 slow requests" in (tmp_path / "out" / "report.html").read_text()
    assert len(list((tmp_path / "out").glob("*.csv"))) == len(list(ROOT.glob("queries/*.sql"))) + 1

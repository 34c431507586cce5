"""The optional dependencies."""

import subprocess
import sys

import pytest

from logs import SAMPLES


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("s3fs", ["s3://a/b"], "s3"),
        ("gcsfs", ["gs://a/b"], "gcs"),
        ("distributed", [SAMPLES, "--scheduler", "127.0.0.1:1"], "dask"),
    ],
)
def test_missing_extra_gives_its_install_command(module, arguments, extra, monkeypatch):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")  # a public bucket needs none
    code = f"import sys; sys.modules['{module}'] = None; from bootlake.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "ingest", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 1 and f'pip install ".[{extra}]"' in done.stderr

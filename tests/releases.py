"""A copy of bootlake that a test can change, as a later release would."""

import json
import shutil
import textwrap

from forking import forked
from logs import ROOT


class Release:
    def __init__(self, folder):
        self._package = shutil.copytree(ROOT / "pipeline" / "bootlake", folder / "bootlake")
        shutil.copytree(ROOT / "queries", self._package / "queries")

    def replace(self, name, old, new):
        text = (self._package / name).read_text()
        assert text.count(old) == 1
        (self._package / name).write_text(text.replace(old, new))

    def append(self, name, text):
        with (self._package / name).open("a") as file:
            file.write(textwrap.dedent(text))

    def run(self, *arguments):
        done = forked(arguments, 120, release=self._package.parent)
        assert done.returncode == 0, done.stderr
        return done

    def rows(self, *arguments):
        return json.loads(self.run(*arguments, "--format", "json").stdout)

"""Completion, by the script that a real bash is given."""

import os
import subprocess
import sysconfig

from logs import write

ASK = """
eval "$(bootlake --show-completion; echo)"
for line in "$@"; do
    read -ra COMP_WORDS <<< "$line"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _bootlake_completion bootlake
    echo "${COMPREPLY[@]}"
done
"""


def test_commands_options_queries_and_parameters():
    write("mine/slow_mine.sql", "SELECT 1")
    write("bootlake.toml", 'query_folders = ["mine"]')
    offered = {
        "bootlake ni": "nightly",
        "bootlake check --base": "--baseline-days",
        "bootlake query slow_": "slow_by slow_rate slow_requests slow_time slow_mine",
        "bootlake query slow_requests -p t": "top=",
    }
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    printed = subprocess.check_output(
        ["bash", "-c", ASK, "bash", *offered], text=True, env=os.environ | {"PATH": path}
    )
    assert printed.splitlines() == list(offered.values())

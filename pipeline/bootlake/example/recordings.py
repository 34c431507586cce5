"""Real bootstraps of Kubernetes 1.30, with the logs of etcd and the audit, moved to other nights.

Six are healthy. In the other two, a mutating webhook was made to take a second for each call.
"""

import tarfile
from datetime import datetime
from importlib.resources import files

Recording = dict[str, str]  # each log, by its file's name
_RECORDED_IN = datetime(2026, 12, 26, 19)  # the hour
_HOUR_FORMATS = ("%Y-%m-%dT%H:", "%d-%b-%Y %H:", "(%H:", *(f"{each}%m%d %H:" for each in "IWEF"))


def recordings(condition: str) -> list[Recording]:
    """Those that are `healthy`, or that have a `slow_webhook`."""
    found: dict[str, Recording] = {}
    archive = files("bootlake.example") / "recordings.tar.xz"
    with archive.open("rb") as file, tarfile.open(fileobj=file) as tar:
        for member in tar:
            folder, _, name = member.name.rpartition("/")
            if folder.startswith(condition) and (log := tar.extractfile(member)):
                found.setdefault(folder, {})[name] = log.read().decode()
    return list(found.values())


def moved(recording: Recording, hour: datetime) -> Recording:
    """Only the day and the hour change."""
    logs = dict(recording)
    for form in _HOUR_FORMATS:
        old, new = _RECORDED_IN.strftime(form), hour.strftime(form)
        logs = {name: text.replace(old, new) for name, text in logs.items()}
    return logs

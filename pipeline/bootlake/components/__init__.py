"""Lines to tables, for each kind of log. Nothing here opens a file or reads a clock."""

from collections.abc import Iterable

from bootlake.components.apiserver import ApiServer
from bootlake.components.audit import Audit
from bootlake.components.component import Component
from bootlake.components.controllers import Controllers
from bootlake.components.etcd import Etcd
from bootlake.errors import UsageError

# A log that several of them know is the first one's.
COMPONENTS: tuple[Component, ...] = (ApiServer(), Audit(), Etcd(), Controllers())


def check_skip(names: Iterable[str]) -> None:
    optional = sorted(each.name for each in COMPONENTS if each.is_optional)
    for name in names:
        if name not in optional:
            raise UsageError(
                f"cannot skip '{name}'", f"these can be skipped: {', '.join(optional)}"
            )

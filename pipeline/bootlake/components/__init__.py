"""Lines to tables, for each kind of log. Nothing here opens a file or reads a clock."""

from bootlake.components.apiserver import ApiServer
from bootlake.components.component import Component

COMPONENTS: tuple[Component, ...] = (ApiServer(),)

"""The wrappers that bootlake knows. To add one, write its class and list it here."""

from bootlake.read.wrappers.base import Wrapper
from bootlake.read.wrappers.bundles import ClusterInfoDump, MinikubeLogs
from bootlake.read.wrappers.journald import Journal, JournalJson
from bootlake.read.wrappers.kubectl import Prefix, Timestamps
from bootlake.read.wrappers.runtimes import Cri, Docker
from bootlake.read.wrappers.shippers import Shipper

BUNDLES: tuple[type[Wrapper], ...] = (ClusterInfoDump, MinikubeLogs)
# Where two signatures fit a line, the more particular one comes first.
LINE_WRAPPERS: tuple[type[Wrapper], ...] = (
    Cri,
    Docker,
    JournalJson,
    Shipper,
    Prefix,
    Journal,
    Timestamps,
)

"""Lines to tables, for each kind of log. Nothing here opens a file or reads a clock."""

from bootlake.components.apiserver import ApiServer
from bootlake.components.audit import Audit
from bootlake.components.component import Component
from bootlake.components.controllers import Controllers
from bootlake.components.etcd import Etcd

# A log that several of them know is the first one's.
COMPONENTS: tuple[Component, ...] = (ApiServer(), Audit(), Etcd(), Controllers())

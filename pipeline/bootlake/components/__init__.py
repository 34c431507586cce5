"""Lines to tables, for each kind of log. Nothing here opens a file or reads a clock."""

from bootlake.components.apiserver import ApiServer
from bootlake.components.audit import Audit
from bootlake.components.component import Component
from bootlake.components.controllers import Controllers
from bootlake.components.etcd import Etcd
from bootlake.components.kubelet import Kubelet
from bootlake.components.objects import Objects
from bootlake.components.rules import Milestone
from bootlake.components.runtimes import Containerd, CriO
from bootlake.components.steps import Steps

# A log that several of them know is the first one's.
COMPONENTS: tuple[Component, ...] = (
    *(ApiServer(), Audit(), Etcd(), Controllers()),
    *(Kubelet(), Containerd(), CriO(), Objects(), Steps()),
)
# Only a node's logs or saved objects show these. `clusters.node_families` says which a cluster has.
NODE_FAMILIES = ("ready", "running", "node_ready")

MILESTONE_FAMILIES = [
    *dict.fromkeys(rule.milestone for each in COMPONENTS for rule in each.rules if rule.milestone),
    Milestone("node"),  # `node:2` takes a second server, so `facts/` finds it and no rule
]
# How the names of the milestones start that are no landmarks.
NO_LANDMARKS = tuple(each.prefix for each in MILESTONE_FAMILIES if not each.is_landmark)

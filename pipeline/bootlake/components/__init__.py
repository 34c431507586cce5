"""Lines to tables, for each kind of log. Nothing here opens a file or reads a clock."""

from bootlake.components.apiserver import ApiServer
from bootlake.components.audit import Audit
from bootlake.components.component import Component
from bootlake.components.controllers import Controllers
from bootlake.components.etcd import Etcd
from bootlake.components.rules import Milestone

# A log that several of them know is the first one's.
COMPONENTS: tuple[Component, ...] = (ApiServer(), Audit(), Etcd(), Controllers())

MILESTONE_FAMILIES = [
    *dict.fromkeys(rule.milestone for each in COMPONENTS for rule in each.rules if rule.milestone),
    Milestone("node"),  # `node:2` takes a second server, so `facts/` finds it and no rule
]
# How the names of the milestones start that are no landmarks.
NO_LANDMARKS = tuple(each.prefix for each in MILESTONE_FAMILIES if not each.is_landmark)

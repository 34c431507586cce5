"""Which jobs of a run on GitHub are builds, and whose each artifact is. The API says neither."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from bootlake.ci.build import outcome_of, time_in
from bootlake.read.files import EPOCH

Entry = dict[str, Any]  # a run, a job, a step or an artifact, as the API has it

_SKEW = timedelta(seconds=5)
_OF_LOGS = re.compile(r"(?i)(?<![a-z])logs?(?![a-z])|dump|gather|diagnos|debug")
_OF_NO_LOGS = re.compile(
    r"(?i)(?<![a-z])(?:images?|bins?|binary|binaries|coverage|sbom|wheels?|dist|charts?|digests?"
    r"|dockerbuild|bootlake.(?:store|report))(?![a-z])"
)
_UPLOADS = re.compile(r"(?i)upload|(?<!download.)artifact")
_MAKES_A_CLUSTER = re.compile(r"(?i)\b(?:kind|k3[ds]|k0s|minikube|microk8s|kubeadm|cluster)\b")


@dataclass(eq=False)
class JobBuild:
    name: str
    job: Entry
    place: str  # below the address of its run
    artifacts: list[Entry] = field(default_factory=list)

    @property
    def attempt(self) -> int:
        return attempt_of(self.job)

    @property
    def has_ended(self) -> bool:
        return bool(self.job.get("conclusion")) or self.job.get("status") == "completed"

    @property
    def has_failed(self) -> bool:
        return outcome_of(str(self.job.get("conclusion"))) == "failed"

    @property
    def steps(self) -> list[Entry]:
        steps = self.job.get("steps")
        return [x for x in steps if isinstance(x, dict)] if isinstance(steps, list) else []

    @property
    def makes_a_cluster(self) -> bool:
        return any(_MAKES_A_CLUSTER.search(str(step.get("name"))) for step in self.steps)

    def is_like(self, other: "JobBuild") -> bool:
        """As the jobs of a matrix are: `kind (v1.30)` and `kind (v1.31)`, or in their steps."""
        ours, theirs = ([step.get("name") for step in each.steps] for each in (self, other))
        has_same_name = self.name.partition(" (")[0] == other.name.partition(" (")[0]
        return has_same_name or (bool(ours) and ours == theirs)


def attempt_of(entry: Entry) -> int:
    attempt = entry.get("run_attempt")
    return attempt if isinstance(attempt, int) else 1


def builds(run: Entry, workflow: str, jobs: list[Entry], artifacts: list[Entry]) -> list[JobBuild]:
    """The jobs that left logs or could have. A job that lints, or builds an image, is none."""
    every = [
        JobBuild(_name(workflow, str(job.get("name"))), job, f"job/{job['id']}")
        for job in _each_once(jobs)
        if not _is_skipped(job)
    ]
    if not every and run.get("conclusion") not in (None, "skipped", "action_required"):
        times = {"started_at": run.get("run_started_at"), "completed_at": run.get("updated_at")}
        whole = {"id": 0, "run_attempt": attempt_of(run), "conclusion": run["conclusion"]} | times
        every = [JobBuild(workflow, whole, f"attempts/{attempt_of(run)}/run")]
    strays, in_doubt = list[JobBuild](), list[JobBuild]()
    for artifact in filter(_may_have_logs, artifacts):
        owners = _owners(artifact, every)
        if len(owners) == 1:
            owners[0].artifacts.append(artifact)
        elif owners:
            strays.append(_stray(run, workflow, artifact, owners))
            in_doubt += (each for each in owners if not each.has_failed)
    with_logs = [each for each in every if each.artifacts] + in_doubt
    kept = [
        each
        for each in every
        if each.artifacts or each not in in_doubt
        if each.makes_a_cluster or any(map(each.is_like, with_logs))
    ]
    for attempt in {each.attempt for each in every}:
        own = [each for each in every if each.attempt == attempt]
        # A failure that kept the cluster's job from running is a failed build, whoever's it was.
        has_skipped = any(attempt_of(x) == attempt and _is_skipped(x) for x in jobs)
        if has_skipped or not any(each in with_logs for each in own):
            failed = [each for each in own if each.has_failed]
            kept += [] if any(each in kept for each in failed) else failed
    if not (kept or strays) and run.get("status") == "completed":
        kept = every
    return _told_apart(run, [*kept, *strays])


def _is_skipped(entry: Entry) -> bool:
    return entry.get("conclusion") == "skipped"


def _name(workflow: str, job: str) -> str:
    return (
        job if _words(job)[: len(_words(workflow))] == _words(workflow) else f"{workflow} / {job}"
    )


def _each_once(jobs: list[Entry]) -> list[Entry]:
    """When only the failed jobs are run again, the new attempt has copies of the others."""
    found, first_attempts = [], dict[str, int]()
    for job in sorted(jobs, key=attempt_of):
        key = repr([job.get(key) for key in ("name", "started_at", "conclusion")])
        if first_attempts.setdefault(key, attempt_of(job)) == attempt_of(job):
            found.append(job)
    return found


def _may_have_logs(artifact: Entry) -> bool:
    name = str(artifact.get("name"))
    return bool(_OF_LOGS.search(name)) or not _OF_NO_LOGS.search(name)


def _owners(artifact: Entry, jobs: list[JobBuild]) -> list[JobBuild]:
    """The job that made it, or all that are equally likely to have."""
    moment, words = time_in(artifact, "created_at"), set(_words(str(artifact.get("name"))))
    started = [
        x for x in jobs if (time_in(x.job, "started_at") or EPOCH) <= (moment or datetime.max)
    ]
    attempt = max((each.attempt for each in started), default=1)
    jobs = [each for each in jobs if each.attempt == attempt] or jobs
    if running := [each for each in jobs if _is_during(moment, each.job)]:
        jobs = [each for each in jobs if any(map(each.is_like, running))]
    common = set.intersection(*(set(_words(each.name)) for each in jobs)) if jobs else set()

    def likelihood(build: JobBuild) -> tuple[int, ...]:
        own = set(_words(build.name)) - common
        uploads = [step for step in build.steps if _UPLOADS.search(str(step.get("name")))]
        uploads = [step for step in uploads if not _is_skipped(step)]
        return (
            len(own & words),
            build in running,
            bool(own) and own <= words,
            any(_is_during(moment, step) for step in uploads),
            bool(uploads),
            build.makes_a_cluster,
        )

    likelihoods = [likelihood(each) for each in jobs]
    return [each for each, own in zip(jobs, likelihoods, strict=True) if own == max(likelihoods)]


def _is_during(moment: datetime | None, entry: Entry) -> bool:
    start, end = time_in(entry, "started_at"), time_in(entry, "completed_at")
    return bool(moment and start and start - _SKEW <= moment <= (end or moment) + _SKEW)


def _words(name: str) -> list[str]:
    """A version is one word, however it is written."""
    words = re.findall(r"v?[0-9]+(?:\.[0-9]+)+|[a-z0-9]+", name.lower())
    return [re.sub(r"^v(?=[0-9])", "", word) for word in words]


def _stray(run: Entry, workflow: str, artifact: Entry, owners: list[JobBuild]) -> JobBuild:
    """A build of its own, under the artifact's name. A guess could blame the wrong job."""
    results = {str(each.job.get("conclusion") or "") for each in owners}
    job = {
        "id": artifact["id"],
        "run_attempt": owners[0].attempt,
        "status": "completed" if all(each.has_ended for each in owners) else "in_progress",
        "conclusion": results.pop() if len(results) == 1 else None,
        "started_at": owners[0].job.get("started_at"),
        "completed_at": artifact.get("created_at"),
    }
    name = f"{workflow} / {_lasting_name(run, artifact)}"
    return JobBuild(name, job, f"artifacts/{artifact['id']}", [artifact])


def _lasting_name(run: Entry, artifact: Entry) -> str:
    """With no part that changes from run to run."""
    name = str(artifact.get("name"))
    return re.sub(rf"[-_.]?(?:{run['id']}(?:[-_][0-9]$)?|[0-9a-f]{{40}})", "", name)


def _told_apart(run: Entry, builds: list[JobBuild]) -> list[JobBuild]:
    """The jobs of a matrix can have one name, if that leaves out a part of the matrix."""
    for by_artifact in (True, False):
        counts = Counter((each.name, each.attempt) for each in builds)
        for each in (each for each in builds if counts[each.name, each.attempt] > 1):
            if not by_artifact:
                each.name += f" ({each.job['id']})"
            elif each.artifacts:
                each.name += f" ({_lasting_name(run, each.artifacts[0])})"
    return builds

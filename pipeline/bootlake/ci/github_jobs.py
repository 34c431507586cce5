"""Which jobs of a run on GitHub are builds, and whose each artifact is. The API says neither.

A job is a build if it uploaded a cluster's logs, is in a matrix with one that did, or has a step
with a name like "Create the cluster". If another job failed and kept those from running, each of
them has a failed build, with that job's link and steps. An artifact goes by its name and its time.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from bootlake.ci.build import outcome_of, time_in
from bootlake.read.files import EPOCH

Entry = dict[str, Any]  # a run, a job, a step or an artifact, as the API has it

_SKEW = timedelta(seconds=5)
_OF_LOGS = re.compile(r"(?i)(?<![a-z])logs?(?![a-z])|dump|gather|diagnos|debug")
_OF_NO_LOGS = re.compile(
    r"\b(?:images?|bins?|binary|binaries|coverage|sbom|wheels?|dist|charts?|digests?|dockerbuild"
    r"|bootlake (?:store|report))\b"
)
_UPLOADS = re.compile(r"(?i)upload|(?<!download.)artifact")
_MERGES = re.compile(r"(?i)merge.*(?:artifact|logs)|artifact/merge")
_MAKES_A_CLUSTER = re.compile(
    r"(?i)\b(?:create|start|set ?up|provision|launch)\b.*\b(?:cluster|minikube|k3s|microk8s)\b"
    r"|\bcluster create|kind-action|k3d-action|setup-minikube|minikube start|kubeadm init"
)


@dataclass(eq=False)
class JobBuild:
    name: str
    job: Entry
    place: str  # below the address of its run
    artifacts: list[Entry] = field(default_factory=list)
    has_twin: bool = False  # another job of its attempt has the same name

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
    def matrix_values(self) -> set[str]:
        return set(_words(" ".join(re.findall(r"\((.*?)\)", self.name))))

    @property
    def makes_a_cluster(self) -> bool:
        return self.has_step(_MAKES_A_CLUSTER)

    def has_step(self, name: re.Pattern[str]) -> bool:
        return any(name.search(str(step.get("name"))) for step in self.steps)

    def is_like(self, other: "JobBuild") -> bool:
        """As the jobs of a matrix are: `kind (v1.30)` and `kind (v1.31)`, or in their steps."""
        ours, theirs = ([step.get("name") for step in each.steps] for each in (self, other))
        return _family(self.name) == _family(other.name) or (bool(ours) and ours == theirs)


@dataclass
class Run:
    run: Entry
    workflow: str
    jobs: list[Entry]
    artifacts: list[Entry]

    def builds(
        self, has_logs: Callable[[Entry], bool], usual_names: Callable[[], Collection[str]]
    ) -> list[JobBuild]:
        """The jobs that left logs, or should have. A job that lints, or builds an image, is none.

        `has_logs` looks into an artifact. `usual_names` are those of a good run's builds.
        """
        ran = [
            JobBuild(self._name(job), job, f"job/{job['id']}")
            for job in _each_once(self.jobs)
            if not _is_skipped(job)
        ]
        doubts = self._share_out(ran, has_logs)
        with_logs = [each for each in ran if any(map(has_logs, each.artifacts))]
        with_logs = [each for each in with_logs if not each.has_step(_MERGES)] or with_logs
        in_doubt = [each for _, owners in doubts for each in owners]
        kept = [
            each
            for each in ran
            if each.makes_a_cluster or any(map(each.is_like, with_logs + in_doubt))
            if each in with_logs or not _is_stood_for(each, doubts)
        ]
        kept += (self._stray(artifact, owners) for artifact, owners in doubts)
        last = attempt_of(self.run)
        for attempt in {last, *(each.attempt for each in ran)} - {each.attempt for each in kept}:
            if attempt < last or self.run.get("status") == "completed":
                own = [each for each in ran if each.attempt == attempt]
                kept += self._with_no_cluster(attempt, own, usual_names)
        return self._told_apart(kept)

    def _name(self, job: Entry) -> str:
        name, words = str(job.get("name")), _words(self.workflow)
        return name if _words(name)[: len(words)] == words else f"{self.workflow} / {name}"

    def _share_out(
        self, ran: list[JobBuild], has_logs: Callable[[Entry], bool]
    ) -> list[tuple[Entry, list[JobBuild]]]:
        """Give each job its artifacts. Returns those with logs that could be of several jobs."""
        values, doubts = {word for each in ran for word in each.matrix_values}, []
        for artifact in self.artifacts:
            words = _words(self._lasting_name(artifact))
            if is_named_for_logs(artifact) or not _OF_NO_LOGS.search(
                " ".join(word for word in words if word not in values)
            ):
                owners = _owners(time_in(artifact, "created_at"), set(words), ran)
                if len(owners) == 1:
                    owners[0].artifacts.append(artifact)
                elif owners and has_logs(artifact):
                    doubts.append((artifact, owners))
        return doubts

    def _with_no_cluster(
        self, attempt: int, ran: list[JobBuild], usual_names: Callable[[], Collection[str]]
    ) -> list[JobBuild]:
        """The builds of an attempt that shows no cluster.

        A failure that kept the usual jobs from running is theirs. Under its own job's name it
        would seem to be of a job that always fails.
        """
        own = [job for job in self.jobs if attempt_of(job) == attempt]
        skipped = {_family(self._name(job)) for job in own if _is_skipped(job)}
        if ran and not skipped and all(map(ran[0].is_like, ran)):
            return ran
        failed = [each for each in ran if each.has_failed]
        if not own and self.run.get("conclusion") not in (None, "skipped", "action_required"):
            job = {"id": 0, "run_attempt": attempt, "conclusion": self.run["conclusion"]}
            job["started_at"] = job["completed_at"] = self.run.get("run_started_at")
            failed = [JobBuild(self.workflow, job, f"attempts/{attempt}/run")]
        usual = usual_names() if ran or failed else ()
        if of_usual := [each for each in ran if each.name in usual]:
            return of_usual
        if not failed:
            return [] if usual else [each for each in ran if each.artifacts]
        kept_out = sorted(name for name in usual if not own or _family(name) in skipped)
        return [
            replace(failed[0], name=name, place=f"{failed[0].place}/{number}", artifacts=[])
            for number, name in enumerate(kept_out, 1)
        ] or failed

    def _stray(self, artifact: Entry, owners: list[JobBuild]) -> JobBuild:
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
        name = f"{self.workflow} / {self._lasting_name(artifact)}"
        return JobBuild(name, job, f"artifacts/{artifact['id']}", [artifact])

    def _lasting_name(self, artifact: Entry) -> str:
        """With no part that changes from run to run."""
        number = self.run.get("run_number")
        changing = rf"{self.run['id']}(?:[-_][0-9]$)?|[0-9a-f]{{40}}|attempt[-_]?[0-9]+"
        changing += rf"|(?<=[-_]){number}$" if isinstance(number, int) and number > 9 else ""
        return re.sub(rf"[-_.]?(?:{changing})", "", str(artifact.get("name")))

    def _told_apart(self, builds: list[JobBuild]) -> list[JobBuild]:
        """The jobs of a matrix can have one name, if that leaves out a part of the matrix."""
        counts = Counter((each.name, each.attempt) for each in builds)
        for each in builds:
            if counts[each.name, each.attempt] > 1 and each.artifacts:
                each.name += f" ({self._lasting_name(each.artifacts[0])})"
        counts = Counter((each.name, each.attempt) for each in builds)
        return [replace(each, has_twin=counts[each.name, each.attempt] > 1) for each in builds]


def attempt_of(entry: Entry) -> int:
    attempt = entry.get("run_attempt")
    return attempt if isinstance(attempt, int) else 1


def is_named_for_logs(artifact: Entry) -> bool:
    return bool(_OF_LOGS.search(str(artifact.get("name"))))


def _is_skipped(entry: Entry) -> bool:
    return entry.get("conclusion") == "skipped"


def _family(name: str) -> str:
    return name.partition(" (")[0]


def _words(name: str) -> list[str]:
    """A version is one word, however it is written."""
    words = re.findall(r"v?[0-9]+(?:\.[0-9]+)+|[a-z0-9]+", name.lower())
    return [re.sub(r"^v(?=[0-9])", "", word) for word in words]


def _each_once(jobs: list[Entry]) -> list[Entry]:
    """When only the failed jobs are run again, the new attempt has copies of the others."""
    found, first_attempts = [], dict[str, int]()
    for job in sorted(jobs, key=attempt_of):
        key = repr((job.get("name"), job.get("started_at") or job["id"], job.get("conclusion")))
        if first_attempts.setdefault(key, attempt_of(job)) == attempt_of(job):
            found.append(job)
    return found


def _owners(moment: datetime | None, words: set[str], jobs: list[JobBuild]) -> list[JobBuild]:
    """The job that made an artifact, or all that are equally likely to have."""
    latest = moment or datetime.max
    started = [each for each in jobs if (time_in(each.job, "started_at") or EPOCH) <= latest]
    attempt = max((each.attempt for each in started), default=1)
    jobs = [each for each in jobs if each.attempt == attempt] or jobs
    if running := [each for each in jobs if _is_during(moment, each.job, _SKEW)]:
        jobs = [each for each in jobs if any(map(each.is_like, running))]

    def likelihood(build: JobBuild) -> tuple[int, ...]:
        uploads = [step for step in build.steps if _UPLOADS.search(str(step.get("name")))]
        uploads = [step for step in uploads if not _is_skipped(step)]
        return (
            len(build.matrix_values) * (build.matrix_values <= words),
            len(words.intersection(_words(build.name))),
            build in running,
            any(_is_during(moment, step, _SKEW) for step in uploads),
            any(_is_during(moment, step, timedelta()) for step in uploads),
            bool(uploads),
            build.makes_a_cluster,
        )

    likelihoods = [likelihood(each) for each in jobs]
    return [each for each, own in zip(jobs, likelihoods, strict=True) if own == max(likelihoods)]


def _is_during(moment: datetime | None, entry: Entry, skew: timedelta) -> bool:
    start, end = time_in(entry, "started_at"), time_in(entry, "completed_at")
    return bool(moment and start and start - skew <= moment <= (end or moment) + skew)


def _is_stood_for(job: JobBuild, doubts: list[tuple[Entry, list[JobBuild]]]) -> bool:
    """By the builds of artifacts that could be its own. A failure must not be lost in that."""
    groups = [owners for _, owners in doubts if job in owners]
    if not groups or not job.has_failed:
        return bool(groups)
    return all(len(own) <= len(groups) and all(x.has_failed for x in own) for own in groups)

"""List a workflow's runs through GitHub's API, and a run's jobs and artifacts."""

import json
import re
import threading
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from hashlib import sha256
from typing import IO, Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from bootlake.ci import github, github_jobs
from bootlake.ci.build import time_in
from bootlake.ci.github_jobs import Entry, JobBuild, Run, is_named_for_logs
from bootlake.ci.listing import (
    MOST_PAGES,
    Contents,
    Listed,
    Listing,
    Search,
    ends_too_old,
    in_memory,
    too_many_pages,
    with_ids,
)
from bootlake.errors import InputError
from bootlake.read import web
from bootlake.read.content import READ_ERRORS
from bootlake.read.files import EPOCH, InputFile, shown, without_login

_PAGE_SIZE = 100  # the most that GitHub gives
_LAG = timedelta(days=2)  # a run that is run again keeps its place in the listing
_TRIED = 3  # of the newest runs that passed, to see which jobs usually make a cluster
_FILTERS = ("branch", "event", "actor", "status", "head_sha", "created")
_ADDRESS = re.compile(
    r"(?P<scheme>(?i:https?)://)(?:www\.)?(?P<host>[^/?#]+)(?P<api>(?:/api/v3)?/repos)?"
    r"/(?P<repository>[\w.-]+/[\w.-]+)/actions/(?:workflows/(?P<workflow>[^/?#]+)(?:/runs)?"
    r"|runs/(?P<run>[0-9]+)(?:/attempts/(?P<attempt>[0-9]+)|/job/(?P<job>[0-9]+))?)/?(?:[?#].*)?"
)
_BUILD_TYPES = {
    **dict.fromkeys(("pull_request", "pull_request_target", "merge_group"), "presubmit"),
    **dict.fromkeys(("push", "release", "create"), "postsubmit"),
}
_IN_MERGE_QUEUE = re.compile(r"gh-readonly-queue/(?P<branch>.+)/pr-(?P<change>[0-9]+)-\w+")
_TAG = re.compile(r"v?[0-9]+\.[0-9]+\.[0-9]+.*")  # GitHub gives it as the branch
_OF_A_CLUSTER = re.compile(r"apiserver|kubelet|k3s|k0s|kubelite|minikube|cluster-?(?:info|dump)")
_PACKED = re.compile(r"\.(?:tar|tgz|zip)(?:\.\w+)?$")
_IN_THE_CLOUD = re.compile(r"(?i)(?:api\.)?(?P<host>github\.com|[\w-]+\.ghe\.com)")


def listing(search: Search) -> Listing | None:
    """The runs that the address names, the newest first. None if it is no address of GitHub's."""
    found = _ADDRESS.fullmatch(without_login(search.url))
    return found and _Repository(found, search).listing()


class _Repository:
    def __init__(self, address: re.Match[str], search: Search) -> None:
        self._address, self._search = address, search
        scheme, host, name = address["scheme"], address["host"], address["repository"]
        if cloud := _IN_THE_CLOUD.fullmatch(host):
            root, host = f"{scheme}api.{cloud['host']}", cloud["host"]
        else:
            root = scheme + host + (address["api"] or "/api/v3").removesuffix("/repos")
        self._api, self._pages = f"{root}/repos/{name}", f"{scheme}{host}/{name}"
        self._token = web.api_with_token(root, "GITHUB_TOKEN")
        self._client = web.Client(search.url, search.max_file_bytes, self._token)
        self._lock = threading.Lock()  # GitHub asks for one request at a time
        self._pulls, self._usual_names = cache(self._pulls_from), cache(self._names_of_a_good_run)
        self._listed_runs: list[Entry] = []

    def listing(self) -> Listing:
        try:
            if number := self._address["run"]:
                url = f"{self._api}/actions/runs/{number}"
                (run,) = _checked([self._client.json(url)], url)
                return Listing([self._listed(run)._replace(started_at=None, number=None)])
            self._listed_runs = list(self._runs())
            return Listing(list(map(self._listed, self._listed_runs)), _LAG)
        except web.StatusError as error:
            if not error.is_gone:
                raise
            hint = f"GitHub says that of a private repository too: {self._token.how_to_log_in}"
            raise InputError(f"{error}; {hint}") from error

    def _runs(self) -> Iterator[Entry]:
        """With a filter GitHub gives 1,000 at most, so the older ones are asked for anew."""
        first, seen = self._search.first_number or 0, set[int]()
        query = self._filters() | {"per_page": str(_PAGE_SIZE)}
        runs = f"{self._api}/actions/workflows/{self._address['workflow']}/runs"
        url, count = f"{runs}?{urlencode(query)}", 0
        for _ in range(MOST_PAGES):
            page, total, next_page = self._page(url, "workflow_runs")
            new = [run for run in page if run["id"] not in seen]
            yield from new
            seen.update(run["id"] for run in new)
            count += len(page)
            created = [time_in(run, "created_at") for run in page]
            is_known = page and max(run["id"] for run in page[-2:]) < first
            if is_known or ends_too_old(created, self._search.since):
                return
            if next_page and page:
                url = next_page
            elif new and total > count >= 10 * _PAGE_SIZE and created[-1]:
                oldest = query.get("created", "").removeprefix(">=").partition("..")[0]
                span = f"{oldest if oldest[:1].isdigit() else '*'}..{created[-1]:%FT%TZ}"
                url, count = f"{runs}?{urlencode(query | {'created': span})}", 0
            else:
                return
        raise too_many_pages(self._search.url)

    def _filters(self) -> dict[str, str]:
        """The page of a workflow has them as `?query=branch:main event:schedule`."""
        given = dict(parse_qsl(urlsplit(self._address[0]).query))
        for term in given.get("query", "").split():
            key, _, value = term.partition(":")
            if (key := "status" if key == "is" else key) not in _FILTERS or not value:
                raise InputError(f"GitHub's API cannot search for '{term}'; take it out of the URL")
            given[key] = value.strip('"')
        return {key: given[key] for key in _FILTERS if key in given}

    def _page(self, url: str, key: str) -> tuple[list[Entry], int, str | None]:
        """Its entries, how many all pages have, and the next page."""
        with self._lock:
            reply = self._client.get(url, is_json=True)
        with reply.body as body:
            page = web.as_json(body.read(), url)
        page = page if isinstance(page, dict) else {}
        total = page.get("total_count")
        return _checked(page.get(key), url), total if isinstance(total, int) else 0, reply.next_page

    def _all(self, url: str, key: str) -> list[Entry]:
        found, next_page = dict[int, Entry](), url
        for _ in range(MOST_PAGES):
            page, _, following = self._page(next_page, key)
            found |= {each["id"]: each for each in page}
            if not (page and following):
                return list(found.values())
            next_page = following
        raise InputError(f"{shown(url)} has more than {MOST_PAGES} pages, the limit")

    def _link(self, run: Entry) -> str:
        return f"{self._pages}/actions/runs/{run['id']}"

    def _listed(self, run: Entry) -> Listed:
        """A further attempt, or a choice of jobs, gives it an address that is not yet fetched."""
        url, attempt = self._link(run), github_jobs.attempt_of(run)
        if self._address["attempt"] or self._address["job"]:
            chosen = {key: self._address[key] for key in ("attempt", "job") if self._address[key]}
            url += f"?{urlencode(chosen)}"
        elif attempt > 1:
            url += f"/attempts/{attempt}"
        started_at = partial(time_in, run, "run_started_at", "created_at")
        return Listed(url, partial(self._contents, run), started_at, number=run["id"])

    def _run(self, run: Entry) -> Run:
        url = f"{self._api}/actions/runs/{run['id']}"
        jobs = self._all(f"{url}/jobs?filter=all&per_page={_PAGE_SIZE}", "jobs")
        artifacts = self._all(f"{url}/artifacts?per_page={_PAGE_SIZE}", "artifacts")
        return Run(run, self._workflow(run), jobs, artifacts)

    def _names_of_a_good_run(self) -> set[str]:
        passed = [run for run in self._listed_runs if run.get("conclusion") == "success"]
        for run in passed[:_TRIED]:
            if builds := self._run(run).builds(is_named_for_logs, set):
                return {each.name for each in builds}
        return set()

    def _contents(self, run: Entry) -> list[Contents]:
        zips = dict[int, _Zip]()

        def zip_of(artifact: Entry) -> _Zip:
            url = f"{self._api}/actions/artifacts/{artifact['id']}/zip"
            return zips.setdefault(artifact["id"], _Zip(self._client, artifact, url))

        builds = self._run(run).builds(lambda each: zip_of(each).has_logs, self._usual_names)
        if attempt := self._address["attempt"]:
            builds = [each for each in builds if each.attempt == int(attempt)]
        elif job := self._address["job"]:
            builds = [each for each in builds if each.job["id"] == int(job)]
        elif self._search.only_newest:
            builds = _newest(builds)
        labels = self._labels(run) if builds else {}
        found = [self._of_build(run, labels, each, zip_of) for each in builds]
        if run.get("status") == "completed":
            return found
        # Whose an artifact is shows only at the end, so a matrix's jobs get no row before.
        is_matrix = len(found) > 1 and not self._address["run"]
        found = [x._replace(files=[]) if x.is_running and is_matrix else x for x in found]
        waiting = Contents(self._link(run), [], is_running=True)
        return [each._replace(may_change=True) for each in found] or [waiting]

    def _workflow(self, run: Entry) -> str:
        """Its file's name. The name of a run can change from one to the next."""
        path = str(run.get("path") or self._address["workflow"] or run.get("name") or "workflow")
        return re.sub(r"\.ya?ml$", "", path.partition("@")[0].rpartition("/")[2])

    def _labels(self, run: Entry) -> dict[str, Any]:
        build_type, head = (
            _BUILD_TYPES.get(str(run.get("event")), "periodic"),
            run.get("head_branch"),
        )
        labels = {"project": self._address["repository"].lower(), "build_type": build_type}
        if build_type != "presubmit":
            is_tag = run.get("event") == "release" or _TAG.fullmatch(str(head))
            return labels | {"branch": None if is_tag else head}
        if queued := _IN_MERGE_QUEUE.fullmatch(str(head)):
            return labels | queued.groupdict()
        # A run names its pull request only while that is open, and never if it is from a fork.
        owner = str((run.get("head_repository") or {}).get("full_name") or "").partition("/")[0]
        created_at, source = time_in(run, "created_at") or datetime.max, f"{owner}:{head}"
        for pull in run.get("pull_requests") or (self._pulls(source) if owner else ()):
            if (time_in(pull, "created_at") or EPOCH) <= created_at:
                branch = (pull.get("base") or {}).get("ref")
                return labels | {"change": pull.get("number"), "branch": branch}
        return labels | {"change": source}

    def _pulls_from(self, head: str) -> list[Entry]:
        """The newest first. A token need not be allowed to see them."""
        url = f"{self._api}/pulls?{urlencode({'state': 'all', 'head': head})}"
        try:
            with self._lock:
                return _checked(self._client.json(url), url)
        except web.StatusError as error:
            if error.is_gone or error.is_refusal:
                return []
            raise

    def _of_build(
        self, run: Entry, labels: dict[str, Any], build: JobBuild, zip_of: Callable[[Entry], "_Zip"]
    ) -> Contents:
        link = self._link(run)
        folder = f"{link}/{build.place}"
        ids = run["id"], build.attempt > 1 and build.attempt, build.has_twin and build.job["id"]
        own = {
            "job": build.name,
            "build": "-".join(map(str, filter(None, ids))),
            "result": str(build.job.get("conclusion") or "").upper()
            if build.has_ended
            else "RUNNING",
        }
        said = {
            "labels": labels | own,
            "revision": run.get("head_sha"),
            "url": without_login(str(build.job.get("html_url") or run.get("html_url") or link)),
            "job": build.job,
        }
        data, started_at = json.dumps(said, indent=1).encode(), time_in(build.job, "started_at")
        modified_at = started_at or time_in(run, "created_at") or EPOCH
        facts = in_memory(f"{folder}/{github.JOB}", github.JOB, data, modified_at)
        kept = [each for each in build.artifacts if not each.get("expired")]
        return Contents(
            folder,
            [replace(facts, version=sha256(data).hexdigest())],
            is_running=not build.has_ended,
            has_expired=len(kept) < len(build.artifacts),
            archives=[zip_of(each).file_in(folder) for each in kept],
            url=folder,
        )


class _Zip:
    """An artifact, which is downloaded once."""

    def __init__(self, client: web.Client, artifact: Entry, url: str) -> None:
        self._client, self._artifact = client, artifact
        self._url = str(artifact.get("archive_download_url") or url)
        self._downloaded: tuple[IO[bytes], list[str]] | InputError | None = None

    @property
    def has_logs(self) -> bool:
        """One that cannot be downloaded may have, and its build then says what went wrong."""
        if self._artifact.get("expired"):
            return is_named_for_logs(self._artifact)
        if isinstance(downloaded := self._download(), InputError):
            return True
        names = downloaded[1]
        is_packed = is_named_for_logs(self._artifact) and any(map(_PACKED.search, names))
        return is_packed or any(map(_OF_A_CLUSTER.search, names))

    def file_in(self, folder: str) -> InputFile:
        name = f"{quote(str(self._artifact.get('name')), safe=' ,=+@()')}.zip"
        created_at = time_in(self._artifact, "created_at") or EPOCH
        file = in_memory(f"{folder}/{name}", name, b"", created_at)
        return replace(file, open=self._open, version=str(self._artifact["id"]))

    def _open(self) -> IO[bytes]:
        if isinstance(downloaded := self._download(), InputError):
            raise downloaded
        downloaded[0].seek(0)
        return downloaded[0]

    def _download(self) -> tuple[IO[bytes], list[str]] | InputError:
        """With the names in it. The listed size of an older artifact is not that of its zip."""
        if self._downloaded is None:
            try:
                body = self._client.get(self._url).body
                self._downloaded = body, zipfile.ZipFile(body).namelist()
            except InputError as error:
                self._downloaded = error
            except (*READ_ERRORS, ValueError, NotImplementedError):
                why = "gave no zip file, or one that is cut off"
                self._downloaded = InputError(f"{shown(self._url)} {why}")
        return self._downloaded


def _newest(builds: list[JobBuild]) -> list[JobBuild]:
    """Less those that were run again, or that failed before a later attempt got to the cluster."""
    last = max((each.attempt for each in builds), default=1)
    again = {(each.name, attempt) for each in builds for attempt in range(each.attempt)}
    return [
        each
        for each in builds
        if (each.name, each.attempt) not in again
        if each.attempt == last or each.artifacts or each.makes_a_cluster
    ]


def _checked(entries: Any, url: str) -> list[Entry]:
    if_none = f"{shown(url)} gave JSON that is not what GitHub's API gives"
    return with_ids(entries, lambda entry: isinstance(entry.get("id"), int), if_none)

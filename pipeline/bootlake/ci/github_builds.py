"""List a workflow's runs through GitHub's API, and a run's jobs and artifacts."""

import json
import re
import threading
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from hashlib import sha256
from typing import IO, Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from bootlake.ci import github, github_jobs
from bootlake.ci.build import time_in
from bootlake.ci.github_jobs import Entry, JobBuild
from bootlake.ci.listing import (
    MOST_PAGES,
    Contents,
    Listed,
    Listing,
    Search,
    ends_too_old,
    in_memory,
    too_many_pages,
)
from bootlake.errors import InputError
from bootlake.read import web
from bootlake.read.files import EPOCH, InputFile, shown, without_login

_PAGE_SIZE = 100  # the most that GitHub gives
_LAG = timedelta(days=2)  # a run that is run again keeps its place in the listing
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
        self._pulls = cache(self._pulls_from)

    def listing(self) -> Listing:
        try:
            if number := self._address["run"]:
                url = f"{self._api}/actions/runs/{number}"
                (run,) = _checked([self._client.json(url)], url)
                return Listing([self._listed(run)._replace(started_at=None, number=None)])
            return Listing(list(map(self._listed, self._runs())), _LAG)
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

    def _listed(self, run: Entry) -> Listed:
        """A further attempt, or a choice of jobs, gives it an address that is not yet fetched."""
        url, attempt = f"{self._pages}/actions/runs/{run['id']}", github_jobs.attempt_of(run)
        if self._address["attempt"] or self._address["job"]:
            chosen = {key: self._address[key] for key in ("attempt", "job") if self._address[key]}
            url += f"?{urlencode(chosen)}"
        elif attempt > 1:
            url += f"/attempts/{attempt}"
        started_at = partial(time_in, run, "run_started_at", "created_at")
        return Listed(url, partial(self._contents, run), started_at, number=run["id"])

    def _contents(self, run: Entry) -> list[Contents]:
        url = f"{self._api}/actions/runs/{run['id']}"
        jobs = self._all(f"{url}/jobs?filter=all&per_page={_PAGE_SIZE}", "jobs")
        artifacts = self._all(f"{url}/artifacts?per_page={_PAGE_SIZE}", "artifacts")
        builds = github_jobs.builds(run, self._workflow(run), jobs, artifacts)
        if attempt := self._address["attempt"]:
            builds = [each for each in builds if each.attempt == int(attempt)]
        elif job := self._address["job"]:
            builds = [each for each in builds if each.job["id"] == int(job)]
        elif self._search.only_newest:
            builds = list({x.name: x for x in sorted(builds, key=lambda x: x.attempt)}.values())
        labels = self._labels(run) if builds else {}
        found = [self._of_build(run, labels, each) for each in builds]
        if run.get("status") != "completed":
            waiting = Contents(f"{self._pages}/actions/runs/{run['id']}", [], is_running=True)
            return [each._replace(may_change=True) for each in found] or [waiting]
        return found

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
            return labels | {"branch": head}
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

    def _of_build(self, run: Entry, labels: dict[str, Any], build: JobBuild) -> Contents:
        link = f"{self._pages}/actions/runs/{run['id']}"
        folder = f"{link}/{build.place}"
        own = {
            "job": build.name,
            "build": f"{run['id']}-{build.attempt}" if build.attempt > 1 else run["id"],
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
            archives=[self._archive(folder, each) for each in kept],
            url=folder,
        )

    def _archive(self, folder: str, artifact: Entry) -> InputFile:
        name = f"{quote(str(artifact.get('name')), safe=' ,=+@()')}.zip"
        url = f"{self._api}/actions/artifacts/{artifact['id']}/zip"
        created_at = time_in(artifact, "created_at") or EPOCH
        file = in_memory(f"{folder}/{name}", name, b"", created_at)
        size = artifact.get("size_in_bytes")
        return replace(
            file,
            size=size if isinstance(size, int) else 0,
            open=partial(self._open, str(artifact.get("archive_download_url") or url)),
            version=str(artifact["id"]),
        )

    def _open(self, url: str) -> IO[bytes]:
        """The listed size of an older artifact is not that of its zip."""
        body = self._client.get(url).body
        with suppress(OSError):
            if zipfile.is_zipfile(body):
                body.seek(0)
                return body
        raise InputError(f"{shown(url)} gave no zip file, or one that is cut off")


def _checked(entries: Any, url: str) -> list[Entry]:
    """What has no id costs only itself."""
    found = [
        each
        for each in (entries if isinstance(entries, list) else ())
        if isinstance(each, dict) and isinstance(each.get("id"), int)
    ]
    if found or entries == []:
        return found
    raise InputError(f"{shown(url)} gave JSON that is not what GitHub's API gives")

"""Mocks of Zuul, GitHub and Google Cloud Storage, and of a server of files.

They follow the source of Zuul 14.3, GitHub's description of its API, and Google's of its own.
"""

import gzip
import json
import re
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from logs import boot
from wrapping import zipped

POD_LOG = "instance/pod-logs/kube-system/kube-apiserver-instance/kube-apiserver.txt"


def days_ago(days):
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0) - timedelta(days=days)


def as_json(value, **headers):
    return 200, headers, json.dumps(value).encode()


class Server(ThreadingHTTPServer):
    """Serves `files` by path. `faults` has, for a path, replies to give before the right one.

    A reply is a status, headers and a body, or a function that writes to the handler.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.status_if_missing = {}, {}, 404
        self.asked, self.queries, self.logins = [], [], {}
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client may hang up."""

    def reply_to(self, path, query, headers):
        if path in self.files:  # as Zuul's uploads to an object store have it
            return 200, {"Content-Encoding": "gzip"}, gzip.compress(self.files[path], 1)
        return self.status_if_missing, {}, b"<html>Not found</html>"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        path, query = unquote(parts.path), dict(parse_qsl(parts.query))
        server.asked.append(path)
        server.queries.append(query)
        server.logins.setdefault(self.headers.get("Authorization"), []).append(path)
        faults = server.faults.get(path)
        reply = faults.pop(0) if faults else server.reply_to(path, query, self.headers)
        return reply(self) if callable(reply) else self.reply(*reply)

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def dripping(start):
    """A reply that starts so, and then never quite stops."""

    def reply(handler):
        handler.wfile.write(start)
        for _ in range(500):
            handler.wfile.write(b"x")
            time.sleep(0.02)

    return reply


class Zuul(Server):
    def __init__(self):
        super().__init__()
        self.builds, self.api, self.token = [], "/api/tenant/acme", None

    def add_build(
        self,
        logs,
        age_days,
        result="SUCCESS",
        job="aio",
        files=None,
        manifest="zuul-manifest.json",
        **ref,
    ):
        """`logs` is the server that gets its files."""
        number, start = len(self.builds) + 1, days_ago(age_days)
        uuid, ref = f"{number:032x}", {"project": "acme/app", "branch": "main"} | ref
        folder = f"/{uuid[:3]}/acme/{uuid}"
        inventory = {"job": job, "build": uuid, **ref, "project": {"name": ref["project"]}}
        files = {
            "zuul-info/inventory.yaml": json.dumps({"all": {"vars": {"zuul": inventory}}}),
            "job-output.txt": f"{start} | Job console starting...\n",
            "instance/system/dmesg.txt": "[0.0] Linux",
            "instance/objects/kube-apiserver-instance.yaml": "kind: Pod",
            **({POD_LOG: boot(2, start=start + timedelta(minutes=5))} if files is None else files),
        }
        artifacts = [{"name": "Docs", "url": f"{logs.url}{folder}/docs/"}]
        if manifest:
            files[manifest] = json.dumps({"tree": tree(files, start + timedelta(hours=1))})
            kind = {"metadata": {"type": "zuul_manifest"}}
            artifacts.append({"name": "Manifest", "url": f"{logs.url}{folder}/{manifest}"} | kind)
        logs.files |= {f"{folder}/{name}": text.encode() for name, text in files.items()}
        build = {
            "_id": number,
            "uuid": uuid,
            "job_name": job,
            "result": result,
            "final": True,
            "start_time": start.isoformat(),
            "end_time": result and (start + timedelta(hours=1)).isoformat(),
            "log_url": f"{logs.url}{folder}/",
            "pipeline": "nightly",
            "artifacts": artifacts,
            "buildset": {"uuid": f"{number + 2**64:032x}"},
            "ref": {"change": None, "patchset": None} | ref,
        }
        self.builds.insert(0, build)
        return build

    def reply_to(self, path, query, headers):
        if not path.startswith(f"{self.api}/"):
            return super().reply_to(path, query, headers)
        if self.token and headers.get("Authorization") != f"Bearer {self.token}":
            return 401, {}, b""
        kind, _, uuid = path.removeprefix(f"{self.api}/").partition("/")
        if kind == "builds":
            return as_json(self.page(dict(query)))
        if own := [build for build in self.builds if build["buildset"]["uuid"] == uuid]:
            inner = [{key: each[key] for key in each.keys() - {"pipeline"}} for each in own]
            return as_json({"uuid": uuid, "pipeline": own[0]["pipeline"], "builds": inner})
        own = [build for build in self.builds if build["uuid"] == uuid]
        return as_json(own[0]) if own else (404, {}, b"")

    def page(self, query):
        limit, skip = int(query.pop("limit", 50)), int(query.pop("skip", 0))
        ids = range(int(query.pop("idx_min", 0)), int(query.pop("idx_max", 10**9)) + 1)
        found = [
            build
            for build in self.builds
            if build["_id"] in ids
            if all(str((build["ref"] | build)[key]) == value for key, value in query.items())
        ]
        return found[skip:][:limit]


def tree(files, modified_at):
    nodes = []
    for name in dict.fromkeys(path.split("/")[0] for path in files):
        if name in files:
            seconds = modified_at.replace(tzinfo=UTC).timestamp()
            nodes.append({"name": name, "size": len(files[name]), "last_modified": seconds})
        else:
            below = {
                p.removeprefix(f"{name}/"): t for p, t in files.items() if p.startswith(f"{name}/")
            }
            nodes.append({"name": name, "children": tree(below, modified_at)})
    return nodes


def stamp(moment):
    return f"{moment:%FT%TZ}"


class GitHub(Server):
    """Artifacts lie on the server `blobs`."""

    STEPS = ("Set up job", "Create the kind cluster", "Test", "Upload the logs", "Complete job")

    def __init__(self, blobs):
        super().__init__()
        self.blobs, self.root, self.token = blobs, "/api/v3", "ghs_s3cret"
        self.runs, self.jobs, self.artifacts, self.pulls = [], [], [], []

    def add_run(self, age_days, conclusion="success", event="schedule", **more):
        number, start = 9000 + len(self.runs), stamp(days_ago(age_days))
        run = {
            "id": number,
            "name": f"Tests of {start}",
            "path": ".github/workflows/e2e.yml",
            "event": event,
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "head_branch": "main",
            "head_sha": f"{number:040x}",
            "head_repository": {"full_name": "acme/app"},
            "pull_requests": [],
            "run_attempt": 1,
            "html_url": f"{self.url}/acme/app/actions/runs/{number}",
            **dict.fromkeys(("created_at", "run_started_at", "updated_at"), start),
        } | more
        self.runs.insert(0, run)
        return run

    def add_job(self, run, name="e2e", conclusion="success", artifact="kind-logs", steps=STEPS):
        """Each step takes a minute. The artifact has a log that no other job has."""
        number = 500 + len(self.jobs)
        start = datetime.fromisoformat(run["run_started_at"][:-1])
        minutes = [stamp(start + timedelta(minutes=each)) for each in range(len(steps) + 1)]
        said = [
            {"name": step, "conclusion": "success", "started_at": begin, "completed_at": end}
            for step, begin, end in zip(steps, minutes, minutes[1:], strict=False)
        ]
        if conclusion == "failure":
            said[1]["conclusion"] = "failure"
        job = {
            "id": number,
            "run_id": run["id"],
            "run_attempt": run["run_attempt"],
            "name": name,
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "started_at": minutes[0],
            "completed_at": conclusion and minutes[-1],
            "html_url": f"{run['html_url']}/job/{number}",
            "steps": [] if conclusion == "skipped" else said,
        }
        self.jobs.append(job)
        if artifact:
            log = boot(2, start=start + timedelta(seconds=70), pid=number)
            self.add_artifact(run, artifact, {"node/kube-apiserver.log": log}, minutes[-2])
        return job

    def add_artifact(self, run, name, files, created_at):
        number = 70 + len(self.artifacts)
        data = self.blobs.files[f"/{number}.zip"] = zipped(files)
        url = f"{self.url}{self.root}/repos/acme/app/actions/artifacts/{number}/zip"
        said = {"id": number, "name": name, "size_in_bytes": len(data), "expired": False}
        said |= {"created_at": created_at, "archive_download_url": url}
        self.artifacts.append(said | {"workflow_run": {"id": run["id"]}})

    def reply_to(self, path, query, headers):
        if headers.get("Authorization") != f"Bearer {self.token}":
            return 404, {}, b'{"message": "Not Found"}'
        match path.removeprefix(f"{self.root}/repos/acme/app/").split("/"):
            case ["actions", "workflows", "e2e.yml", "runs"]:
                return self.page(path, query, "workflow_runs", self.filtered(query))
            case ["actions", "runs", number]:
                return as_json(next(run for run in self.runs if run["id"] == int(number)))
            case ["actions", "runs", number, "jobs"] if query["filter"] == "all":
                own = [job for job in self.jobs if job["run_id"] == int(number)]
                return self.page(path, query, "jobs", own)
            case ["actions", "runs", number, "artifacts"]:
                own = [each for each in self.artifacts if each["workflow_run"]["id"] == int(number)]
                return self.page(path, query, "artifacts", own)
            case ["actions", "artifacts", number, "zip"]:
                if self.artifacts[int(number) - 70]["expired"]:
                    return 410, {}, b""
                return 302, {"Location": f"{self.blobs.url}/{number}.zip?sig=s3cret"}, b""
            case ["pulls"]:
                return as_json([x for x in self.pulls if x["head"]["label"] == query["head"]])
        return 404, {}, b'{"message": "Not Found"}'

    def filtered(self, query):
        latest = query.get("created", "..9").partition("..")[2]
        return [
            run
            for run in self.runs
            if query.get("branch", run["head_branch"]) == run["head_branch"]
            if query.get("event", run["event"]) == run["event"] and run["created_at"] <= latest
        ]

    def page(self, path, query, key, entries):
        number, size = int(query.get("page", 1)), min(int(query.get("per_page", 30)), 100)
        given = entries[:1000] if query.keys() & {"branch", "event", "created"} else entries
        following = f"{self.url}{path}?{urlencode(query | {'page': number + 1})}"
        link = f'<{following}>; rel="next"' if number * size < len(given) else None
        page = given[(number - 1) * size :][:size]
        return as_json({"total_count": len(entries), key: page}, Link=link)


class Storage(Server):
    """The bucket `ci`."""

    def __init__(self):
        super().__init__()
        self.objects, self.page_size = {}, 1000

    def put(self, key, data, age_days=0, *, is_encoded=False):
        data = data.encode() if isinstance(data, str) else data
        data = gzip.compress(data) if is_encoded else data
        said = {"name": key, "size": str(len(data)), "updated": stamp(days_ago(age_days))}
        self.objects[key] = said | ({"contentEncoding": "gzip"} if is_encoded else {}), data

    def reply_to(self, path, query, headers):
        if path == "/storage/v1/b/ci/o":
            return as_json(self.page(**query))
        key = path.partition("/storage/v1/b/ci/o/")[2]
        if key not in self.objects:
            return 404, {}, b'{"error": {"code": 404}}'
        said, data = self.objects[key]
        if query.get("alt") != "media":
            return as_json(said)
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", headers.get("Range", "")):
            return 206, {}, data[int(part[1]) : int(part[2]) + 1]
        return 200, {"Content-Encoding": said.get("contentEncoding")}, data

    def page(self, prefix="", delimiter=None, **query):
        start, found = max(query.get("startOffset", ""), query.get("pageToken", "")), {}
        for key in sorted(key for key in self.objects if key.startswith(prefix) and key >= start):
            name, slash, _ = key.removeprefix(prefix).partition(delimiter or "\0")
            found[prefix + name + slash] = None if slash else self.objects[key][0]
        page, rest = list(found)[: self.page_size], list(found)[self.page_size :]
        return {
            "items": [found[name] for name in page if found[name]],
            "prefixes": [name for name in page if not found[name]],
            **({"nextPageToken": rest[0]} if rest else {}),
        }

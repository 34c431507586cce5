"""A mock of Zuul's REST API and of a log server, written from Zuul's documentation."""

import gzip
import json
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, unquote, urlsplit

from logs import boot

POD_LOG = "instance/pod-logs/kube-system/kube-apiserver-instance/kube-apiserver.txt"
MOST_A_PAGE = 3


def days_ago(days):
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0) - timedelta(days=days)


class Server(ThreadingHTTPServer):
    """Serves `files` by path. `faults` has, for a path, replies to give before the right one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.builds = {}, {}, []
        self.asked, self.logins = [], set()
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client may hang up."""

    def add_build(self, logs, age_days, result="SUCCESS", job="aio", files=None, **ref):
        """`logs` is the server that gets its files."""
        number, start = len(self.builds) + 1, days_ago(age_days)
        uuid = f"{number:032x}"
        folder = f"/{uuid[:3]}/acme/{uuid}"
        inventory = {"job": job, "build": uuid, "branch": "main", **ref}
        files = {
            "zuul-info/inventory.yaml": json.dumps({"all": {"vars": {"zuul": inventory}}}),
            "job-output.txt": f"{start} | Job console starting...\n",
            "instance/system/dmesg.txt": "[0.0] Linux",
            "instance/objects/kube-apiserver-instance.yaml": "kind: Pod",
            **({POD_LOG: boot(2, start=start + timedelta(minutes=5))} if files is None else files),
        }
        manifest = {"tree": tree(files, start + timedelta(hours=1)), "index_links": False}
        for name, text in (files | {"zuul-manifest.json": json.dumps(manifest)}).items():
            logs.files[f"{folder}/{name}"] = text.encode()
        build = {
            "_id": number,
            "uuid": uuid,
            "job_name": job,
            "result": result,
            "start_time": start.isoformat(),
            "end_time": result and (start + timedelta(hours=1)).isoformat(),
            "log_url": f"{logs.url}{folder}/",
            "pipeline": "nightly",
            "ref": {"project": "acme/app", "branch": "main", "change": None} | ref,
        }
        self.builds.insert(0, build)
        return build

    def api(self, path, query):
        if path == "/api/tenant/acme/builds":
            found = [
                b for b in self.builds if query.get("job_name", b["job_name"]) == b["job_name"]
            ]
            return found[int(query.get("skip", 0)) :][: min(int(query["limit"]), MOST_A_PAGE)]
        return next((b for b in self.builds if path == f"/api/tenant/acme/build/{b['uuid']}"), None)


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


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        path = unquote(parts.path)
        server.asked.append(path)
        server.logins.add(self.headers.get("Authorization"))
        if faults := server.faults.get(path):
            status, headers, body = faults.pop(0)
            if status == "hang":
                time.sleep(0.5)
            else:
                self.reply(status, headers, body)
        elif path in server.files:  # as Zuul's uploads to an object store have it
            self.reply(200, {"Content-Encoding": "gzip"}, gzip.compress(server.files[path]))
        elif (found := server.api(path, dict(parse_qsl(parts.query)))) is not None:
            self.reply(200, {}, json.dumps(found).encode())
        else:
            self.reply(404, {}, b"<html>Not found</html>")

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass

"""A loopback server that plays both a plain file host and the Hub."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Server(ThreadingHTTPServer):
    """`files` maps a path to its bytes. `faults` are spent one a request."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests = {}, [], []
        self.commits, self.refs, self.gated, self.redirect_to = {}, {}, set(), None
        self.serves_ranges, self.ranges = True, []
        # `outages` are statuses, spent one a request of any kind. Mirrors may omit the other two.
        self.outages, self.gives_sizes, self.names_commit_of_absent = [], True, True
        self.halfway, self.release = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def publish(self, repo, folder, ref="main", prefix=""):
        files = {prefix + path.name: path.read_bytes() for path in folder.iterdir()}
        files["model.safetensors"] = b"weights"
        commit = hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()
        self.commits[commit], self.refs[repo, ref], self.refs[repo, commit] = files, commit, commit
        return commit

    def stop(self):
        self.release.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # clients hang up on purpose


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0].lstrip("/")
        server.requests.append((path, self.headers.get("Authorization")))
        if server.outages:
            return self.answer(server.outages.pop(0), {"X-Error-Message": "Down for repairs"})
        if path in server.files:
            return self.send_file(server.files[path])
        repo, *rest = re.split(
            "/(revision|tree|resolve)/", path.removeprefix("api/models/"), maxsplit=1
        )
        kind, rest = rest or ("revision", "main")
        ref, _, name = unquote(rest).partition("/")
        if not any(known == repo for known, _ in server.refs):
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if (repo, ref) not in server.refs:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        commit = server.refs[repo, ref]
        files = server.commits[commit]
        if kind == "tree":
            tree = [
                {
                    "type": "file",
                    "path": path,
                    "size": len(data),
                    "oid": hashlib.sha1(data).hexdigest(),
                }
                for path, data in files.items()
                if path.startswith(name)
            ]
            return self.answer(200, {}, json.dumps(tree).encode())
        if kind == "revision":
            siblings = [
                {"rfilename": name} | ({"size": len(data)} if server.gives_sizes else {})
                for name, data in files.items()
            ]
            return self.answer(
                200, {}, json.dumps({"id": repo, "sha": commit, "siblings": siblings}).encode()
            )
        if repo in server.gated and self.headers.get("Authorization") != "Bearer hf_granted":
            return self.answer(403, {"X-Error-Code": "GatedRepo"})
        if name not in files:
            named = {"X-Repo-Commit": commit} if server.names_commit_of_absent else {}
            return self.answer(404, {"X-Error-Code": "EntryNotFound", **named})
        etag = hashlib.sha1(files[name]).hexdigest()
        headers = {"X-Repo-Commit": commit, "ETag": f'"{etag}"'}
        if other := server.redirect_to:
            other.files[etag] = files[name]
            more = {"Location": f"{other.url}/{etag}", "X-Linked-Size": len(files[name])}
            return self.answer(302, headers | more)
        return self.send_file(files[name], headers)

    do_HEAD = do_GET

    def send_file(self, data, headers=None):
        fault = self.server.faults.pop(0) if self.server.faults and self.command == "GET" else None
        if isinstance(fault, int):
            return self.answer(fault, {})
        if (wanted := self.headers.get("Range")) and self.server.serves_ranges and not fault:
            first, last = wanted.removeprefix("bytes=").split("-")
            part = data[int(first) : int(last or len(data)) + 1]
            self.server.ranges.append((int(first), len(part)))
            return self.answer(206, headers or {}, part)
        if fault in ("cut", "stall"):
            self.answer(
                200, {**(headers or {}), "Content-Length": len(data)}, data[: len(data) // 2]
            )
            self.server.halfway.set()
            return fault == "stall" and self.server.release.wait(60)
        return self.answer(200, headers or {}, data[::-1] if fault == "wrong" else data)

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

"""Stateful stand-ins on loopback for GitHub's REST API, its artifact storage and the InferenceX API.

with stand_in(monkeypatch) as server:  # also points the product's variables at it
    server.add_run(7).upload("results_bmk", {"agg_bmk.json": rows})
    server.published["dsr1"] = [api_row()]
    server.fail("/zip", Answer(502), times=2)
"""

import io
import json
import re
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from sweepscope.catalog import names
from sweepscope.remote import service

REPOSITORY, REPOSITORY_ID = "acme/bench", 500
HEAD = "a1b2c3d4e5f60718293a4b5c6d7e8f9012345678"
USER_TOKEN, ACTIONS_TOKEN, APP_TOKEN, READ_TOKEN = (
    "person-2f9c1e77",
    "actions-81d0b3aa",
    "app-55e1c0de",
    "read-0b7e44f1",
)
LOGINS = {USER_TOKEN: "dev", ACTIONS_TOKEN: "github-actions[bot]", APP_TOKEN: "perf[bot]", READ_TOKEN: "reader"}
_ids = count(1000)


@dataclass
class Answer:
    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)
    cut_off: bool = False  # the connection drops half-way through the body


@dataclass
class Request:
    method: str
    path: str
    query: dict
    token: str | None
    body: object


@dataclass
class WorkflowRun:
    fields: dict
    artifacts: list = field(default_factory=list)
    jobs: list = field(default_factory=list)

    def upload(self, name, files, **changes):
        """`files` maps names to JSON values or to text; bytes in its place are served as they are."""
        content = files if isinstance(files, bytes) else zipped(files)
        artifact = {"id": next(_ids), "name": name, "size_in_bytes": len(content), "expired": False}
        artifact |= {"created_at": self.fields["created_at"], "digest": f"sha256:{sha256(content).hexdigest()}"}
        self.artifacts.append((artifact | changes, content))
        return self


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as bundle:
        for name, content in files.items():
            bundle.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return buffer.getvalue()


def refusal(status, message, **headers):
    return Answer(status, {"message": message}, {name.replace("_", "-"): str(value) for name, value in headers.items()})


class StandIn:
    def __init__(self):
        self.url = self.storage_url = ""
        self.runs, self.pulls, self.comments = {}, {}, []
        self.published, self.history, self.evals, self.reliability = {}, {}, [], []  # the first two by model key
        self.requests, self.waits, self._faults = [], [], []

    def add_run(self, number, **changes):
        self.runs[number] = WorkflowRun(
            {
                "id": number,
                "display_title": "Tune the decode batch",
                "event": "pull_request",
                "status": "completed",
                "conclusion": "success",
                "head_sha": HEAD,
                "head_branch": "tune",
                "html_url": f"https://github.example/{REPOSITORY}/actions/runs/{number}",
                "created_at": f"{datetime.now(UTC):%Y-%m-%d}T00:00:00Z",
                "repository": {"id": REPOSITORY_ID, "full_name": REPOSITORY},
                "head_repository": {"full_name": REPOSITORY},
                "pull_requests": [],
            }
            | changes
        )
        return self.runs[number]

    def add_pull(self, number, head=HEAD, branch="tune", repository=REPOSITORY, **changes):
        pull = {"number": number, "state": "open", "merged_at": None, "merge_commit_sha": "f" * 40}
        pull["head"] = {"sha": head, "ref": branch, "repo": {"full_name": repository}}
        self.pulls[number] = pull | {"base": {"repo": {"id": REPOSITORY_ID}}} | changes
        return self.pulls[number]

    def add_comment(self, number, login, body):
        comment = {"id": next(_ids), "issue": number, "user": {"login": login}, "body": body}
        comment["html_url"] = f"https://github.example/{REPOSITORY}/pull/{number}#issuecomment-{comment['id']}"
        self.comments.append(comment)
        return comment

    def fail(self, pattern, answer, times=1, after_acting=False):
        """Gives `answer` to the next requests whose "METHOD /path" holds the pattern."""
        self._faults += [(pattern, answer, after_acting)] * times

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, f"{request.method} {request.path}")]

    def answer(self, request):
        self.requests.append(request)
        fault = next((one for one in self._faults if re.search(one[0], f"{request.method} {request.path}")), None)
        if fault is None:
            return self._route(request)
        self._faults.remove(fault)
        if fault[2]:
            self._route(request)
        return fault[1]

    def _route(self, request):
        repository = f"(?:/api/v3)?/(?:repos/{REPOSITORY}|repositories/{REPOSITORY_ID})"
        routes = {
            rf"GET {repository}/actions/runs/(\d+)": lambda _, number: Answer(200, self.runs[number].fields),
            rf"GET {repository}/actions/runs/(\d+)/artifacts": self._artifacts,
            rf"GET {repository}/actions/runs/(\d+)/jobs": lambda one, number: _page(
                one, self.runs[number].jobs, "jobs"
            ),
            rf"GET {repository}/actions/artifacts/(\d+)/zip": self._redirect,
            r"GET /storage/(\d+)": self._stored,
            rf"GET {repository}/pulls": self._pulls_from,
            rf"GET {repository}/pulls/(\d+)": lambda _, number: Answer(200, self.pulls[number]),
            rf"GET {repository}/commits/\w+/pulls": lambda one: _page(one, list(self.pulls.values())),
            rf"(?:GET|POST) {repository}/issues/(\d+)/comments": self._thread,
            rf"(?:PATCH|DELETE) {repository}/issues/comments/(\d+)": self._comment,
            r"GET (?:/api/v3)?/user": self._user,
            r"POST (?:/api)?/graphql": lambda one: Answer(200, {"data": {"viewer": {"login": LOGINS[one.token]}}}),
            r"GET /api/v1/.*": self._inferencex,
        }
        if request.token and request.token not in LOGINS:
            return refusal(401, "Bad credentials")
        for pattern, handler in routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                try:
                    return handler(request, *map(int, match.groups()))
                except KeyError:
                    break
        return refusal(404, "Not Found")

    def _artifacts(self, request, number):
        return _page(request, [artifact for artifact, _ in reversed(self.runs[number].artifacts)], "artifacts")

    def _artifact(self, number):
        return {one[0]["id"]: one for run in self.runs.values() for one in run.artifacts}[number]

    def _redirect(self, request, number):
        if not request.token:
            return refusal(401, "Requires authentication")
        if self._artifact(number)[0]["expired"]:
            return refusal(410, "Artifact has expired")
        return Answer(302, headers={"Location": f"{self.storage_url}/storage/{number}?sig=signed-secret"})

    def _stored(self, request, number):
        return Answer(403) if request.token else Answer(200, self._artifact(number)[1])

    def _pulls_from(self, request):
        def label(head):
            return f"{head['repo']['full_name'].partition('/')[0]}:{head['ref']}"

        return _page(request, [pull for pull in self.pulls.values() if label(pull["head"]) == request.query["head"]])

    def _thread(self, request, number):
        number = self.pulls[number]["number"]
        if request.method == "GET":
            return _page(request, [comment for comment in self.comments if comment["issue"] == number])
        return _refused_write(request) or Answer(
            201, self.add_comment(number, LOGINS[request.token], request.body["body"])
        )

    def _comment(self, request, number):
        # As on GitHub, write access is enough to change anyone's comment.
        comment = {comment["id"]: comment for comment in self.comments}[number]
        if refused := _refused_write(request):
            return refused
        if request.method == "DELETE":
            self.comments.remove(comment)
            return Answer(204)
        comment["body"] = request.body["body"]
        return Answer(200, comment)

    def _user(self, request):
        login = LOGINS[request.token]
        is_app = login.endswith("[bot]")
        return refusal(403, "Resource not accessible by integration") if is_app else Answer(200, {"login": login})

    def _inferencex(self, request):
        name, query = request.path.removeprefix("/api/v1/"), request.query
        rows = [row for rows in self.published.values() for row in rows]
        if not name.startswith("benchmarks"):
            available = [{key: row[key] for key in ("model", "isl", "osl", "hardware", "date")} for row in rows]
            return Answer(
                200, {"availability": available, "evaluations": self.evals, "reliability": self.reliability}[name]
            )
        if not (keys := [key for key in self.published if names.model_display(key) == query.get("model")]):
            return Answer(400, {"error": "Unknown model"})
        if name == "benchmarks":
            return Answer(200, [row for key in keys for row in self.published[key]])
        lengths = (query.get("isl", "None"), query.get("osl", "None"))
        if "None" in lengths and query.get("benchmarkType") != "agentic_traces":
            return Answer(400, {"error": "model, isl, and osl are required"})
        past = [row for key in keys for row in self.history.get(key, ())]
        return Answer(200, [row for row in past if (str(row["isl"]), str(row["osl"])) == lengths])


def _refused_write(request):
    if request.token in (None, READ_TOKEN):
        return refusal(403, "Resource not accessible by integration")
    if request.body and len(request.body["body"]) > 65_536:
        return refusal(422, "Body is too long (maximum is 65536 characters)")
    return None


def _page(request, items, key=None):
    size, number = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    shown = items[(number - 1) * size : number * size]
    links = {"Link": f'<{request.path}?page={number + 1}>; rel="next"'} if number * size < len(items) else {}
    return Answer(200, {"total_count": len(items), key: shown} if key else shown, links)


def _handler(state, lock):
    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            address, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            token = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
            request = Request(
                self.command, address.path, dict(parse_qsl(address.query)), token, json.loads(sent or "null")
            )
            with lock:
                answer = state.answer(request)
                content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
            self.send_response(answer.status)
            for name, value in {"Content-Length": str(len(content)), **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if answer.cut_off else content)

        do_GET = do_POST = do_PATCH = do_DELETE = serve

        def log_message(self, *_):
            pass

    return Handler


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def stand_in(monkeypatch):
    """The running stand-in, with the product aimed at it. The product's waits are noted in `waits`, not slept."""
    state, lock = StandIn(), threading.Lock()
    servers = [_Server(("127.0.0.1", 0), _handler(state, lock)) for _ in ("api", "storage")]
    state.url, state.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in servers)
    for name in ("GH_TOKEN", "GITHUB_RUN_ID", "GITHUB_REF", "GITHUB_SHA", "GITHUB_EVENT_PATH", "GITHUB_OUTPUT"):
        monkeypatch.delenv(name, raising=False)
    variables = {"GITHUB_API_URL": state.url, "SWEEPSCOPE_INFERENCEX_URL": state.url, "no_proxy": "127.0.0.1"}
    for name, value in (variables | {"GITHUB_REPOSITORY": REPOSITORY, "GITHUB_TOKEN": USER_TOKEN}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(service, "pause", state.waits.append)
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield state
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()

"""What the stand-ins share: an HTTP server on loopback, a record of requests, and faults on demand."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Answer:
    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)
    cut_off: bool = False  # the connection drops half-way through the body
    silence: float = 0  # seconds before the answer starts
    trickle: float = 0  # seconds between its bytes


@dataclass
class Request:
    method: str
    path: str
    query: dict
    token: str | None
    body: object


def refusal(status, message, **headers):
    return Answer(status, {"message": message}, {name.replace("_", "-"): str(value) for name, value in headers.items()})


class Service:
    """Answers by `routes`, which maps patterns of "METHOD /path" to functions of the request and the groups."""

    def __init__(self):
        self.requests, self.routes, self._faults = [], {}, []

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
        for pattern, handler in self.routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                with suppress(KeyError):
                    return handler(request, *match.groups())
                break
        return refusal(404, "Not Found")


def _handler(state, lock):
    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            address, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            token = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
            request = Request(
                self.command, unquote(address.path), dict(parse_qsl(address.query)), token, json.loads(sent or "null")
            )
            with lock:
                answer = state.answer(request)
                content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
            time.sleep(answer.silence)
            with suppress(ConnectionError):  # the client has given up
                self.send(answer, content)

        def send(self, answer, content):
            self.send_response(answer.status)
            for name, value in {"Content-Length": str(len(content)), **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            while answer.trickle and content:
                self.wfile.write(content[:1])
                content = content[1:]
                time.sleep(answer.trickle)
            self.wfile.write(content[: len(content) // 2] if answer.cut_off else content)

        do_GET = do_POST = do_PATCH = do_DELETE = serve

        def log_message(self, *_):
            pass

    return Handler


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(state, count):
    """Serves `state` at `count` addresses, which it yields."""
    handler = _handler(state, threading.Lock())
    servers = [_Server(("127.0.0.1", 0), handler) for _ in range(count)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield [f"http://127.0.0.1:{server.server_port}" for server in servers]
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()

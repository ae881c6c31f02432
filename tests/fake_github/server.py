"""The fake's HTTP server, its record of requests, and the faults that a test can put in their way."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.fake_github import contract
from tests.fake_github.queries import Queries
from tests.fake_github.rest import NOT_FOUND, Rest, error
from tests.fake_github.state import State


@dataclass
class Request:
    verb: str
    path: str
    query: dict
    body: dict | None
    signed_in: bool
    repo: str = ""

    def __str__(self):
        """A GraphQL request goes by the name of its operation."""
        if self.path == "/graphql":
            return " ".join(self.body["query"].partition("(")[0].split())
        return f"{self.verb} {self.path}"

    @property
    def changes_issue(self):
        return self.verb != "GET" and self.path != "/graphql"


@dataclass
class Fault:
    when: Callable
    act: Callable
    times: int


class FakeGitHub(State):
    """``requests`` holds all that arrived, and ``violations`` all that broke GitHub's published descriptions."""

    def __init__(self, repo="pytorch/pytorch"):
        super().__init__(repo)
        self.requests, self.violations = [], []
        self.check_replies = True
        self._faults = []
        self._lock = threading.RLock()
        self._rest, self._queries = Rest(self), Queries(self)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"github": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        contract.load()  # now, so that the first request does not time out on a download
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def variables(self):
        """The environment of a process that is to use this GitHub."""
        return {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": self.token}

    @property
    def writes(self):
        return [str(each) for each in self.requests if each.changes_issue]

    def interfere(self, when, act, times=1):
        """Hands requests to ``act``, in place of answering them.

        ``when`` is the end of a request's name, its place among the requests from now on, or a predicate.
        ``act`` gets a function that serves the request, and returns a reply, or None to hang up.
        """
        start = len(self.requests)
        tests = {
            str: lambda request: str(request).endswith(when),
            int: lambda _: len(self.requests) - 1 - start == when,
        }
        self._faults.append(Fault(tests.get(type(when), when), act, times))

    def handle(self, request, authorization):
        with self._lock:
            self.requests.append(request)
            if fault := next((each for each in self._faults if each.times and each.when(request)), None):
                fault.times -= 1

        def serve():
            with self._lock:
                return self._answer(request, authorization)

        return fault.act(serve) if fault else serve()

    def _answer(self, request, authorization):
        if authorization.split()[-1:] != [self.token] and (authorization or request.verb != "GET"):
            return error(401, "Bad credentials")
        if request.path == "/graphql":
            return self._queries.answer(request) if self.has_graphql else NOT_FOUND
        return self._rest.answer(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _respond(self):
        parts, authorization = urlsplit(self.path), self.headers.get("Authorization", "")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(sent) if sent else None
        request = Request(self.command, parts.path, dict(parse_qsl(parts.query)), body, bool(authorization))
        reply = self.github.handle(request, authorization)
        if reply is None:
            self.close_connection = True
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode() * (reply.status != 204)
        self.send_response_only(reply.status)
        headers = {"Date": format_datetime(self.github.now, usegmt=True), "Content-Length": len(data)}
        for name, value in {"Content-Type": "application/json; charset=utf-8", **headers, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _respond

    def handle(self):
        with suppress(ConnectionError):  # the client gave up, or was killed
            super().handle()

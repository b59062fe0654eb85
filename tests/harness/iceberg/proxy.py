"""Stands before a store or a catalog, and can do as it likes with each request."""

import ssl
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection

from tests.harness.secured.web import Request, Response, WebServer
from tests.harness.waiting import DEADLINE_SECONDS


class Proxy(WebServer):
    def __init__(self, upstream: str, tls: ssl.SSLContext | None = None) -> None:
        self._upstream = upstream.removeprefix("http://")
        self.respond: Callable[[Request], Response] = self.forward
        super().__init__(lambda request: self.respond(request), tls)

    def forward(self, request: Request) -> Response:
        """With its Host header, which a signature covers."""
        with closing(HTTPConnection(self._upstream, timeout=DEADLINE_SECONDS)) as connection:
            connection.request(request.method, request.path, request.body or None, dict(request.headers))
            reply = connection.getresponse()
            framing = ("content-length", "transfer-encoding", "connection", "date", "server")
            headers = {name: value for name, value in reply.getheaders() if name.lower() not in framing}
            return Response(reply.status, reply.read(), headers)

    def once(self, when: Callable[[Request], bool], respond: Callable[[Request], Response]) -> list[Request]:
        """Answers the first such request itself. The list gets that request."""
        met: list[Request] = []

        def choose(request: Request) -> Response:
            if when(request) and not met:
                met.append(request)
                if met[0] is request:
                    return respond(request)
            return self.forward(request)

        self.respond = choose
        return met


def is_commit(request: Request) -> bool:
    if request.method == "PUT":
        return request.path.endswith(".metadata.json") and not request.path.endswith("/v1.metadata.json")
    return request.method == "POST" and "/tables/" in request.path

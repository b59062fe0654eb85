"""A small HTTP or HTTPS server on loopback, for the services that stand around a secured cluster."""

import json
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.ports import LOOPBACK
from tests.harness.served import Served


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)


def json_response(status: int, content: object) -> Response:
    return Response(status, json.dumps(content).encode())


class WebServer(Served):
    def __init__(self, respond: Callable[[Request], Response], tls: ssl.SSLContext | None = None) -> None:
        self.requests: list[Request] = []
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                # Tests make clients that fail the handshake, and raise an OSError to hang up.
                with suppress(OSError):
                    super().handle()

            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                requests.append(request := Request(self.command, self.path, self.headers, body))
                response = respond(request)
                self.send_response(response.status)
                for name, value in {**response.headers, "Content-Length": str(len(response.body))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(response.body)

            do_POST = do_PUT = do_DELETE = do_GET

            def log_message(self, format: str, *args: object) -> None:
                """`requests` is the log."""

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.address = f"{LOOPBACK}:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"

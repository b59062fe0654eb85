"""Stands in for an MSK broker as far as the login: it keeps the token it is sent, and refuses it."""

import socketserver
import ssl
import struct
from contextlib import suppress

from tests.harness.ports import LOOPBACK
from tests.harness.served import Served

_API_VERSIONS, _SASL_HANDSHAKE, _SASL_AUTHENTICATE = 18, 17, 36
_UNSUPPORTED_VERSION, _AUTHENTICATION_FAILED = 35, 58


def _string(text: bytes) -> bytes:
    return struct.pack(">h", len(text)) + text


class TokenCatcher(Served):
    def __init__(self, tls: ssl.SSLContext) -> None:
        # Each as its SASL message's name=value pairs.
        self.logins: list[dict[str, str]] = []
        answer = self._answer

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with suppress(OSError), tls.wrap_socket(self.request, server_side=True) as stream:
                    reader = stream.makefile("rb")
                    while request := reader.read(int.from_bytes(reader.read(4))):
                        response = request[4:8] + answer(request)
                        stream.sendall(struct.pack(">i", len(response)) + response)

        self._server = socketserver.ThreadingTCPServer((LOOPBACK, 0), Handler)
        self._server.daemon_threads = True
        self.address = f"{LOOPBACK}:{self._server.server_address[1]}"

    def _answer(self, request: bytes) -> bytes:
        key, version = struct.unpack_from(">hh", request)
        if key == _API_VERSIONS:
            ranges = [(_API_VERSIONS, 0, 0), (_SASL_HANDSHAKE, 0, 1), (_SASL_AUTHENTICATE, 0, 0)]
            listed = b"".join(struct.pack(">hhh", *each) for each in ranges)
            return struct.pack(">hi", _UNSUPPORTED_VERSION if version else 0, len(ranges)) + listed
        if key == _SASL_HANDSHAKE:
            return struct.pack(">hi", 0, 1) + _string(b"OAUTHBEARER")
        pairs = request.partition(b"n,,\x01")[2].decode().strip("\x01").split("\x01")
        self.logins.append(dict(pair.split("=", 1) for pair in pairs))
        return struct.pack(">h", _AUTHENTICATION_FAILED) + _string(b"Access denied") + struct.pack(">i", 0)

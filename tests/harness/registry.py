"""An in-process schema registry that speaks the part of Confluent's REST API that clients use."""

import json
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.harness.ports import LOOPBACK

Json = dict[str, Any]
Answer = tuple[int, object]
# An HTTP status to answer with, no answer at all, a closed connection, or a page that is not the registry's.
Fault = int | Literal["silence", "hang-up", "html"]


@dataclass(frozen=True)
class _Schema:
    context: str
    id: int
    definition: Json

    @property
    def guid(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(self.definition, sort_keys=True)))

    def described(self, **more: object) -> Json:
        return {**self.definition, "id": self.id, "guid": self.guid, **more}


class SchemaStore:
    """Schemas by id and GUID, and their versions by subject. It checks neither validity nor compatibility.

    A subject such as `:.prod:orders-value` is in a context, which numbers its schemas by itself.
    """

    def __init__(self) -> None:
        self._schemas: list[_Schema] = []
        self._subjects: dict[str, list[_Schema]] = {}

    def register(self, subject: str, request: Json) -> Json:
        definition = _definition(request)
        context = subject[: subject.rfind(":") + 1]
        neighbours = [known for known in self._schemas if known.context == context]
        schema = next((known for known in neighbours if known.definition == definition), None)
        if schema is None:
            schema = _Schema(context, len(neighbours) + 1, definition)
            self._schemas.append(schema)
        versions = self._subjects.setdefault(subject, [])
        if schema not in versions:
            versions.append(schema)
        return schema.described(subject=subject, version=versions.index(schema) + 1)

    def answer(self, method: str, path: list[str], request: Json) -> Answer:
        match method, path:
            case "GET", ["schemas", "ids", wanted]:
                homes = self._homes(wanted, request.get("subject"))
                in_default = [each for each in self._schemas if str(each.id) == wanted and not each.context]
                return _first([each.described() for each in [*homes.values(), *in_default]], 40403)
            case "GET", ["schemas", "ids", wanted, "subjects"]:
                return 200, list(self._homes(wanted, request.get("subject")))
            case "GET", ["schemas", "guids", wanted]:
                return _first([each.described() for each in self._schemas if each.guid == wanted], 40403)
            case "GET", ["subjects"]:
                return 200, list(self._subjects)
            case "POST", ["subjects", subject, "versions"]:
                return 200, self.register(subject, request)
            case _, ["subjects", subject, *_] if subject not in self._subjects:
                return _first([], 40401)
            case "POST", ["subjects", subject]:
                same = [each for each in self._versions(subject) if _definition(each) == _definition(request)]
                return _first(same, 40403)
            case "GET", ["subjects", subject, "versions"]:
                return 200, [each["version"] for each in self._versions(subject)]
            case "GET", ["subjects", subject, "versions", "latest" | "-1"]:
                return 200, self._versions(subject)[-1]
            case "GET", ["subjects", subject, "versions", wanted]:
                return _first([each for each in self._versions(subject) if str(each["version"]) == wanted], 40402)
        return _first([], 404)

    def _homes(self, schema_id: str, subject: str | None) -> dict[str, _Schema]:
        """The schemas with this id that `subject` has, in any context."""
        named = {name: versions for name, versions in self._subjects.items() if name.rpartition(":")[2] == subject}
        return {name: each for name, versions in named.items() for each in versions if str(each.id) == schema_id}

    def _versions(self, subject: str) -> list[Json]:
        return [each.described(subject=subject, version=n) for n, each in enumerate(self._subjects[subject], 1)]


def _definition(request: Json) -> Json:
    # Like Confluent's, answers leave out the type when it is Avro, and references when there are none.
    kept = {name: request.get(name) for name in ("schema", "schemaType", "references", "ruleSet", "metadata")}
    return {name: value for name, value in kept.items() if value and (name, value) != ("schemaType", "AVRO")}


def _first(found: list[Json], error_code: int) -> Answer:
    return (200, found[0]) if found else (404, {"error_code": error_code, "message": "Not found"})


class Registry:
    """Serves a `SchemaStore` on loopback, and fails on demand."""

    def __init__(self) -> None:
        self.store = SchemaStore()
        self.requests: list[str] = []
        self.retry_after: str | None = None
        self._fault: Fault | None = None
        self._faults_left: int | None = None
        self._fault_path = ""
        self._changed = threading.Condition()
        self._server = _Server(self)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.recover()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, fault: Fault, *, times: int | None = None, path: str = "") -> None:
        """Meets requests whose path starts with `path` with `fault`: the next `times` of them, or all."""
        with self._changed:
            self._fault, self._faults_left, self._fault_path = fault, times, path

    def recover(self) -> None:
        """Ends the fault. Requests that were held in silence get their answer."""
        with self._changed:
            self._fault = None
            self._changed.notify_all()

    def respond(self, method: str, target: str, body: bytes) -> tuple[int, bytes] | None:
        path, query = urlsplit(target)[2:4]
        with self._changed:
            self.requests.append(path)
            match self._next_fault(path):
                case "hang-up":
                    return None
                case "html":
                    return 200, b"<html><body>Please sign in</body></html>"
                case "silence":
                    self._changed.wait_for(lambda: self._fault != "silence")
                case int(status):
                    return status, json.dumps({"error_code": status, "message": "Injected fault"}).encode()
            segments = [unquote(segment) for segment in path.strip("/").split("/")]
            status, answer = self.store.answer(method, segments, json.loads(body) if body else dict(parse_qsl(query)))
            return status, json.dumps(answer).encode()

    def _next_fault(self, path: str) -> Fault | None:
        if self._faults_left == 0 or not path.startswith(self._fault_path):
            return None
        if self._faults_left is not None:
            self._faults_left -= 1
        return self._fault


class _Server(ThreadingHTTPServer):
    # Of many connections that come at once, the default of 5 would keep most waiting for a second.
    request_queue_size = 128

    def __init__(self, registry: Registry) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.registry = registry


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # Tests kill clients, and clients give up on a silent registry.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response = self.server.registry.respond(self.command, self.path, request)
        if response is None:
            self.close_connection = True
            return
        status, body = response
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(body)))
        if status != 200 and self.server.registry.retry_after:
            self.send_header("Retry-After", self.server.registry.retry_after)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """`Registry.requests` is the log."""

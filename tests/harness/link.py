"""A long way to a server: a TCP proxy on loopback that adds a round-trip time, and limits nothing else."""

import socket
import struct
import threading
import time
from collections import Counter
from contextlib import suppress
from queue import SimpleQueue
from typing import Self

from tests.harness.ports import LOOPBACK

_CHUNK_BYTES = 1 << 20
_APIS = {1: "Fetch", 2: "ListOffsets", 3: "Metadata", 23: "OffsetForLeaderEpoch", 32: "DescribeConfigs"}


class Link:
    """What a client sends arrives `round_trip` seconds later. A new connection takes as long again, as TCP's does."""

    def __init__(self, target: str = "") -> None:
        self.target = target
        self.round_trip = 0.0
        self.connections = 0
        self._listener = socket.create_server((LOOPBACK, 0))
        self.address = f"{LOOPBACK}:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        _shut(self._listener)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        host, _, port = self.target.rpartition(":")
        with suppress(OSError), client, socket.create_connection((host, int(port))) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            under_way: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
            helpers = [
                threading.Thread(target=self._take, args=(client, under_way), daemon=True),
                threading.Thread(target=_deliver, args=(under_way, server), daemon=True),
            ]
            for helper in helpers:
                helper.start()
            buffer = memoryview(bytearray(_CHUNK_BYTES))
            with suppress(OSError):
                while length := server.recv_into(buffer):
                    client.sendall(buffer[:length])
            _shut(client)
            for helper in helpers:
                helper.join()

    def _take(self, client: socket.socket, under_way: SimpleQueue[tuple[float, bytes]]) -> None:
        connected = time.monotonic() + self.round_trip
        with suppress(OSError):
            while chunk := self._receive(client):
                under_way.put((max(time.monotonic(), connected) + self.round_trip, chunk))
        under_way.put((0, b""))

    def _receive(self, client: socket.socket) -> bytes:
        return client.recv(_CHUNK_BYTES)


class CountingLink(Link):
    """For a plaintext listener of Kafka's. It counts the requests that could grow with the number of topics."""

    def __init__(self) -> None:
        super().__init__()
        self._requests: list[bytes] = []

    def take_counts(self) -> Counter[str]:
        """The requests and connections since the last call."""
        keys = (int.from_bytes(request[:2]) for request in self._requests)
        counts = Counter(_APIS[key] for key in keys if key in _APIS) + Counter(connections=self.connections)
        self._requests, self.connections = [], 0
        return counts

    def fetch_waits(self) -> set[int]:
        """The milliseconds that a broker may hold back a Fetch of a version before 12."""
        fetches = (request for request in self._requests if _APIS.get(int.from_bytes(request[:2])) == "Fetch")
        # After the header, which ends with the client's id, comes a replica's id and then the wait.
        return {struct.unpack_from(">ii", fetch, 10 + int.from_bytes(fetch[8:10]))[1] for fetch in fetches}

    def _receive(self, client: socket.socket) -> bytes:
        length = client.recv(4, socket.MSG_WAITALL)
        request = client.recv(int.from_bytes(length), socket.MSG_WAITALL) if length else b""
        self._requests.append(request)
        return length + request


def _deliver(under_way: SimpleQueue[tuple[float, bytes]], server: socket.socket) -> None:
    with suppress(OSError):
        while (sent := under_way.get())[1]:
            time.sleep(max(sent[0] - time.monotonic(), 0))
            server.sendall(sent[1])
    _shut(server)


def _shut(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)

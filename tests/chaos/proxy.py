"""The network between the importer and the brokers: TCP proxies on loopback that can be held, slowed and cut."""

import socket
import threading
import time
from contextlib import suppress

from tests.harness.ports import LOOPBACK

_CHUNK_BYTES = 16 << 10


class Network:
    def __init__(self) -> None:
        # Seconds to wait before each chunk from a broker.
        self.delay = 0.0
        # The chunks that brokers have sent since `hold_at`.
        self.chunks = 0
        self.is_holding = threading.Event()
        self._hold_at: int | None = None
        self._changed = threading.Condition()
        self._listeners: list[socket.socket] = []
        self._connections: set[socket.socket] = set()

    def proxy(self, port: int) -> str:
        """An address that leads to `port`."""
        listener = socket.create_server((LOOPBACK, 0))
        self._listeners.append(listener)
        threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()
        return f"{LOOPBACK}:{listener.getsockname()[1]}"

    def hold_at(self, chunk: int | None) -> None:
        """Stops all answers in the middle of that chunk, so that a fault meets the importer at a chosen point."""
        with self._changed:
            self.chunks, self._hold_at = 0, chunk

    def release(self) -> None:
        with self._changed:
            self._hold_at = None
            self.is_holding.clear()
            self._changed.notify_all()

    def cut(self) -> None:
        with self._changed:
            for connection in self._connections:
                _shut(connection)

    def close(self) -> None:
        self.release()
        self.cut()
        for listener in self._listeners:
            _shut(listener)
            listener.close()

    def _accept(self, listener: socket.socket, port: int) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0], port), daemon=True).start()

    def _serve(self, client: socket.socket, port: int) -> None:
        with suppress(OSError), client, socket.create_connection((LOOPBACK, port)) as broker:
            for end in client, broker:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._changed:
                self._connections.add(client)
            requests = threading.Thread(target=_forward, args=(client, broker), daemon=True)
            requests.start()
            try:
                while chunk := broker.recv(_CHUNK_BYTES):
                    self._answer(client, chunk)
            finally:
                with self._changed:
                    self._connections.remove(client)
                _shut(client)
                requests.join()

    def _answer(self, client: socket.socket, chunk: bytes) -> None:
        time.sleep(self.delay)
        with self._changed:
            self.chunks += 1
            is_held = self._hold_at is not None and self.chunks >= self._hold_at
            if is_held:
                self.is_holding.set()
        if is_held:
            half = len(chunk) // 2
            client.sendall(chunk[:half])
            chunk = chunk[half:]
            with self._changed:
                self._changed.wait_for(lambda: not self.is_holding.is_set())
        client.sendall(chunk)


def _forward(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(_CHUNK_BYTES):
            sink.sendall(chunk)
    _shut(sink)


def _shut(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)

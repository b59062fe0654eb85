"""A server of the standard library's, on a thread of its own."""

import threading
from socketserver import BaseServer
from typing import Self


class Served:
    """Answers while it is entered."""

    _server: BaseServer

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

"""Kafka's AlterPartitionReassignments request, version 0, which the Python client lacks."""

import socket
import struct
from collections.abc import Sequence

_API_KEY = 45
_NO_TAGS = b"\0"


def reorder_replicas(address: str, topic: str, partition: int, replicas: Sequence[int]) -> None:
    """The first replica becomes the preferred leader. The caller looks at the metadata to see whether it worked."""
    header = struct.pack(">hhih", _API_KEY, 0, 1, -1) + _NO_TAGS
    assignment = struct.pack(">i", partition) + _length(len(replicas)) + struct.pack(f">{len(replicas)}i", *replicas)
    topics = _length(1) + _length(len(topic)) + topic.encode() + _length(1) + assignment + _NO_TAGS * 2
    request = header + struct.pack(">i", 2000) + topics + _NO_TAGS
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), timeout=3) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        connection.recv(1)


def _length(count: int) -> bytes:
    assert count < 127, "a longer one takes more bytes"
    return bytes([count + 1])

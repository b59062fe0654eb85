"""One real Apache Kafka broker on loopback."""

import os
import signal
import subprocess
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from confluent_kafka.admin import AdminClient

from tests.harness.java import java_command
from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    # On, as in many clusters, so that a client that asks for a mistyped topic to be made is caught.
    "auto.create.topics.enable": "true",
    # Records expire only when a test says so, whatever their timestamps.
    "log.retention.ms": "-1",
    "log.cleaner.backoff.ms": "100",
    "log.cleaner.dedupe.buffer.size": str(4 << 20),
    # A broker that was frozen keeps its partitions; one that stops or starts does so without long pauses.
    "broker.session.timeout.ms": "600000",
    "broker.heartbeat.interval.ms": "200",
}


@dataclass(frozen=True)
class Listener:
    protocol: str
    # Without the `listener.name.<name>.` that each needs.
    settings: Mapping[str, str] = field(default_factory=dict)
    # By default the address it listens on. `{port}` stands for its port.
    advertised: str = f"{LOOPBACK}:{{port}}"


class Broker:
    """Keeps its data in `folder`, and its address from one start to the next."""

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, str] | None = None,
        *,
        listeners: Mapping[str, Listener] | None = None,
        format_options: Sequence[str] = (),
        java_options: Sequence[str] = (),
    ) -> None:
        """There is always a plaintext listener, at `address`. The others are in `addresses`."""
        advertised = {"PLAINTEXT": Listener("PLAINTEXT"), **(listeners or {})}
        every = {**advertised, "CONTROLLER": Listener("PLAINTEXT")}
        ports = dict(zip(every, free_ports(len(every)), strict=True))
        self.addresses = {name: f"{LOOPBACK}:{port}" for name, port in ports.items()}
        self.address = self.addresses["PLAINTEXT"]
        self._format_options = format_options
        self._java_options = java_options
        self._data = folder / "data"
        self._log = folder / "broker.log"
        self._properties = folder / "server.properties"
        self._process: subprocess.Popen[bytes] | None = None
        properties = {
            **_SETTINGS,
            "listeners": ",".join(f"{name}://{address}" for name, address in self.addresses.items()),
            "advertised.listeners": ",".join(
                f"{name}://{listener.advertised.format(port=ports[name])}" for name, listener in advertised.items()
            ),
            "listener.security.protocol.map": ",".join(f"{name}:{each.protocol}" for name, each in every.items()),
            **{
                f"listener.name.{name.lower()}.{key}": value
                for name, listener in every.items()
                for key, value in listener.settings.items()
            },
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "log.dirs": str(self._data),
            **(settings or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # Another program may get the port next, and the client would keep calling it.
        vars(self).pop("admin", None)
        self.kill()

    def client_settings(self) -> dict[str, Any]:
        """For the harness's own clients."""
        return {
            "bootstrap.servers": self.address,
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "reconnect.backoff.max.ms": 200,
            "retry.backoff.ms": 10,
            "socket.nagle.disable": True,
            "log_level": 0,
        }

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient(self.client_settings())

    @property
    def cluster_id(self) -> str:
        return str(self.admin.list_topics(timeout=DEADLINE_SECONDS).cluster_id)

    def limit_fetching(self, client_id: str, bytes_per_second: int) -> None:
        entity = ["--entity-type", "clients", "--entity-name", client_id]
        change = [
            "--bootstrap-server",
            self.address,
            "--alter",
            "--add-config",
            f"consumer_byte_rate={bytes_per_second}",
        ]
        subprocess.run(
            java_command("org.apache.kafka.tools.ConfigCommand", *change, *entity), capture_output=True, check=True
        )

    def partition_folder(self, topic: str, partition: int) -> Path:
        return self._data / f"{topic}-{partition}"

    def start(self) -> None:
        """Returns once the broker serves, whether it was stopped, frozen or already running."""
        if self._process is not None:
            self._process.send_signal(signal.SIGCONT)
            return
        if not (self._data / "meta.properties").exists():
            self._format()
        with self._log.open("wb") as log:
            command = java_command("kafka.Kafka", str(self._properties))
            environment = {**os.environ, "JDK_JAVA_OPTIONS": " ".join(f'"{option}"' for option in self._java_options)}
            # In a session of its own, Ctrl-C reaches only the parent, which then stops it in order.
            self._process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        wait_until(self._has_started, f"Kafka to start (see {self._log})")

    def freeze(self) -> None:
        """Connections stay open and get no answer, until `start`."""
        assert self._process is not None, "only a running broker can be frozen"
        self._process.send_signal(signal.SIGSTOP)

    def stop(self) -> None:
        """A clean shutdown, so that the next start need not recover the logs."""
        if self._process is not None:
            self._process.send_signal(signal.SIGCONT)
            self._process.terminate()
            try:
                self._process.wait(DEADLINE_SECONDS)
            finally:
                self.kill()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _format(self) -> None:
        cluster_id = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        arguments = ["format", f"--cluster-id={cluster_id}", f"--config={self._properties}", *self._format_options]
        done = subprocess.run(java_command("kafka.tools.StorageTool", *arguments), capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"Kafka could not format {self._data}:\n{done.stdout}{done.stderr}")

    def _has_started(self) -> bool:
        assert self._process is not None
        log = self._log.read_bytes()
        if self._process.poll() is not None:
            raise RuntimeError(f"Kafka ended while starting:\n{log[-4000:].decode(errors='replace')}")
        return b"Kafka Server started" in log

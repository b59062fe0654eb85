"""Three brokers and a controller. The importer reaches them through `network`; the harness does so directly."""

import threading
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from confluent_kafka import ElectionType, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, PartitionMetadata  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from tests.chaos.proxy import Network
from tests.chaos.reassignment import reorder_replicas
from tests.harness.broker import Broker
from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.waiting import DEADLINE_SECONDS, wait_until

NODES = (1, 2, 3)
_CONTROLLER = 9
_SMALL_HEAP = ["-Xms48m"]
_SETTINGS = {
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT",
    "auto.create.topics.enable": "false",
    "auto.leader.rebalance.enable": "false",
    "min.insync.replicas": "2",
    "offsets.topic.replication.factor": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "group.initial.rebalance.delay.ms": "0",
    # A broker that is gone loses its partitions within seconds.
    "broker.session.timeout.ms": "3000",
    "broker.heartbeat.interval.ms": "500",
    "replica.fetch.backoff.ms": "200",
    "log.cleaner.backoff.ms": "1000",
    "log.initial.task.delay.ms": "0",
    "log.retention.check.interval.ms": "1000",
    "log.index.size.max.bytes": "65536",
}


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.network = Network()
        self.brokers: dict[int, Broker] = {}
        # A broker ends with the thread that started it, so these threads last as long as the cluster.
        self._starters = ThreadPoolExecutor(len(NODES) + 1)
        self._returns: dict[int, Future[None]] = {}
        self._closing = threading.Event()

        cluster_id = _random_id()
        controller_port, *ports = free_ports(1 + 2 * len(NODES))
        shared = {**_SETTINGS, "controller.quorum.voters": f"{_CONTROLLER}@{LOOPBACK}:{controller_port}"}
        listener = f"CONTROLLER://{LOOPBACK}:{controller_port}"
        role = {"process.roles": "controller", "listeners": listener, "advertised.listeners": listener}
        self._controller = Broker(
            folder / "controller",
            {**shared, **role, "node.id": str(_CONTROLLER)},
            format_options=[f"--cluster-id={cluster_id}"],
            java_options=_SMALL_HEAP,
        )
        proxies = [self.network.proxy(port) for port in ports[1::2]]
        self.proxied_servers = ",".join(proxies)
        for node, direct_port, proxied_port, proxy in zip(NODES, ports[::2], ports[1::2], proxies, strict=True):
            direct = f"{LOOPBACK}:{direct_port}"
            role = {
                "process.roles": "broker",
                "node.id": str(node),
                "listeners": f"PLAINTEXT://{direct},PROXIED://{LOOPBACK}:{proxied_port}",
                "advertised.listeners": f"PLAINTEXT://{direct},PROXIED://{proxy}",
                "initial.broker.registration.timeout.ms": "300000",
            }
            self.brokers[node] = Broker(folder / f"broker-{node}", {**shared, **role}, java_options=_SMALL_HEAP)
            self.brokers[node].address = direct
            _format(folder / f"broker-{node}" / "data", cluster_id, node)
        self.direct_servers = ",".join(broker.address for broker in self.brokers.values())

    def __enter__(self) -> Self:
        try:
            for start in [self._starters.submit(each.start) for each in (self._controller, *self.brokers.values())]:
                start.result()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.network.close()
        self._starters.shutdown()
        for node in *self.brokers.values(), self._controller:
            node.__exit__()

    def client_settings(self) -> dict[str, Any]:
        return {**self.brokers[1].client_settings(), "bootstrap.servers": self.direct_servers}

    def admin(self, node: int | None = None) -> AdminClient:
        """A new one each time: an old one may be waiting for a frozen broker."""
        return AdminClient(self.brokers[node or self.healthy()[0]].client_settings())

    def healthy(self) -> list[int]:
        for node, back in list(self._returns.items()):
            if back.done():
                self._returns.pop(node).result()
        return [node for node in NODES if node not in self._returns]

    def kill(self, node: int, seconds: float) -> None:
        self.brokers[node].kill()
        self._bring_back(node, seconds)

    def freeze(self, node: int, seconds: float) -> None:
        self.brokers[node].freeze()
        self._bring_back(node, seconds)

    def heal(self) -> None:
        wait_until(lambda: len(self.healthy()) == len(NODES), "every broker to be back")

    def create_topic(self, name: str, replicas: Sequence[Sequence[int]], config: Mapping[str, str]) -> None:
        admin = self.admin()
        wait_until(lambda: len(admin.list_topics(timeout=30).brokers) == len(NODES), "every broker to join")
        topic = NewTopic(name, len(replicas), replica_assignment=[list(each) for each in replicas], config=dict(config))
        admin.create_topics([topic])[name].result(DEADLINE_SECONDS)
        for node in NODES:
            wait_until(lambda node=node: self.partitions(name, node), f"broker {node} to know {name}")  # type: ignore[misc]

    def partitions(self, topic: str, node: int | None = None) -> dict[int, PartitionMetadata]:
        """Empty if the broker does not answer."""
        try:
            return dict(self.admin(node).list_topics(topic, timeout=3).topics[topic].partitions)
        except KafkaException:
            return {}

    def move_leaders(self, topic: str) -> bool:
        """Hands each partition to its next replica. Says whether any election succeeded."""
        partitions, admin = self.partitions(topic), self.admin()
        # Under faults, confluent-kafka can leave an exception pending here, which surfaces as a SystemError.
        with suppress(SystemError), suppress(KafkaException, OSError):
            for number, partition in partitions.items():
                leader_last = sorted(NODES, key=lambda node: (node - partition.leader - 1) % len(NODES))
                reorder_replicas(self.brokers[self.healthy()[0]].address, topic, number, leader_last)
            wanted = [TopicPartition(topic, number) for number in partitions]
            errors = admin.elect_leaders(ElectionType.PREFERRED, wanted).result(3)
            return any(error is None for error in errors.values())
        return False

    def _bring_back(self, node: int, seconds: float) -> None:
        def later() -> None:
            if not self._closing.wait(seconds):
                self.brokers[node].start()

        self._returns[node] = self._starters.submit(later)


def _random_id() -> str:
    return urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def _format(data: Path, cluster_id: str, node: int) -> None:
    """All that Kafka's storage tool writes for a broker, without the seconds that it takes to start."""
    data.mkdir()
    (data / "meta.properties").write_text(
        f"version=1\ncluster.id={cluster_id}\nnode.id={node}\ndirectory.id={_random_id()}\n"
    )

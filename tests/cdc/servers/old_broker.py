"""Kafka 0.10, a broker from the time of ZooKeeper."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.process import JavaServer, jars, write_properties
from tests.harness.waiting import DEADLINE_SECONDS


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def old_broker(folder):
    """Gives its address. It makes a topic when a producer asks for it."""
    libs, (keeper_port, port) = jars("kafka-0.10"), free_ports(2)
    keeper = {"dataDir": folder / "keeper", "clientPort": keeper_port, "clientPortAddress": LOOPBACK}
    broker = {
        "broker.id": 1,
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port}",
        "zookeeper.connect": f"{LOOPBACK}:{keeper_port}",
        "log.dirs": folder / "data",
        "offsets.topic.replication.factor": 1,
        "log.cleaner.enable": "false",
    }
    with ExitStack() as running:
        for main_class, properties, its_port in [
            ("org.apache.zookeeper.server.ZooKeeperServerMain", keeper, keeper_port),
            ("kafka.Kafka", broker, port),
        ]:
            file = write_properties(folder / f"{main_class}.properties", properties)
            server = JavaServer(libs, main_class, file, log=folder / f"{main_class}.log")
            running.callback(server.kill)
            server.start(lambda its_port=its_port: _listens(its_port))
        yield f"{LOOPBACK}:{port}"


def produce_lines(address, topic, lines, compression):
    """With the producer of the broker's own version."""
    command = ["java", "-cp", f"{jars('kafka-0.10')}/*", "kafka.tools.ConsoleProducer", "--broker-list", address]
    command += ["--topic", topic, "--compression-codec", compression, "--request-required-acks", "1"]
    text = b"".join(line + b"\n" for line in lines)
    subprocess.run(command, input=text, capture_output=True, check=True, timeout=DEADLINE_SECONDS)

"""Runs classes from Apache Kafka's jars."""

import shutil

from tests.harness.paths import KAFKA_LIBS

# These processes are short-lived and share the CPU with what is under test: compile and collect cheaply.
_OPTIONS = ["-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]


def java_command(main_class: str, *arguments: str) -> list[str]:
    if shutil.which("java") is None:
        raise FileNotFoundError("Kafka needs Java 17 or later: apt-get install default-jre-headless")
    if not any(KAFKA_LIBS.glob("kafka_*.jar")):
        raise FileNotFoundError(f"Kafka's jars are not in {KAFKA_LIBS}: `make test` fetches them")
    # Where setpriv exists, the process ends with its parent even if that is killed outright.
    end_with_parent = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []
    return [*end_with_parent, "java", *_OPTIONS, "-cp", f"{KAFKA_LIBS}/*", main_class, *arguments]

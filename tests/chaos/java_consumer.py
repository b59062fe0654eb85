"""What Kafka's own consumer reads under read_committed: a witness that shares no code with the importer."""

import re
import subprocess
import threading
from collections.abc import Iterable

from tests.chaos.producers import Entry
from tests.harness.java import java_command
from tests.harness.waiting import DEADLINE_SECONDS

_LINE = re.compile(r"Partition:(\d+)\tOffset:(\d+)\t([\w-]+):(\d+)")
_SHOWN = ["print.partition=true", "print.offset=true", "print.headers=true", "print.value=false"]


def read_committed(servers: str, topics: Iterable[str], last_numbers: set[int]) -> list[Entry]:
    """Reads until it has seen the last record of every partition."""
    arguments = ["--bootstrap-server", servers, "--include", "|".join(topics), "--from-beginning"]
    arguments += ["--isolation-level", "read_committed"]
    arguments += [word for setting in _SHOWN for word in ("--formatter-property", setting)]
    command = java_command("org.apache.kafka.tools.consumer.ConsoleConsumer", *arguments)
    entries, others, unseen = [], [], set(last_numbers)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as consumer:
        deadline = threading.Timer(DEADLINE_SECONDS, consumer.kill)
        deadline.start()
        try:
            for line in consumer.stdout or ():
                if found := _LINE.search(line):
                    entries.append(Entry(found[3], int(found[1]), int(found[2]), int(found[4])))
                    unseen.discard(entries[-1].n)
                else:
                    others.append(line)
                if not unseen:
                    return entries
        finally:
            deadline.cancel()
            consumer.kill()
    raise RuntimeError(f"the Java consumer ended before records {sorted(unseen)}:\n{''.join(others[-20:])}")

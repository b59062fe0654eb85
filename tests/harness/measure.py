"""Wall time, CPU time and peak memory of a command.

Linux counts the memory of the process that starts a command towards that command's peak. So the command is started
by a small process of its own: this file, run as a script.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(command: Sequence[str]) -> Usage:
    done = subprocess.run([sys.executable, "-I", "-S", __file__, *command], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} ended with status {done.returncode}:\n{done.stderr}")
    return Usage(**json.loads(done.stdout))


def _run_and_report(command: Sequence[str]) -> int:
    started = time.perf_counter()
    status = subprocess.call(command, stdout=subprocess.DEVNULL)
    wall_seconds = time.perf_counter() - started
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps(asdict(Usage(wall_seconds, used.ru_utime + used.ru_stime, peak_bytes / 2**20))))
    return status


if __name__ == "__main__":
    sys.exit(_run_and_report(sys.argv[1:]))

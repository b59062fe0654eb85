"""franz-go's fake schema registry, which was written independently of this project's."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from tests.harness.paths import CACHE

PROGRAM = CACHE / "srfake" / "srfake"


@contextmanager
def running_srfake() -> Iterator[str]:
    """Gives its URL."""
    if not PROGRAM.exists():
        raise FileNotFoundError(f"{PROGRAM} is missing: run `make test-all`")
    with subprocess.Popen([PROGRAM], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield process.stdout.readline().strip()
        finally:
            process.kill()

"""Waiting for a condition instead of for a fixed time."""

import time
from collections.abc import Callable

# Far more than anything needs, so that a busy machine fails no test.
DEADLINE_SECONDS = 90.0


def wait_until(condition: Callable[[], object], what: str, seconds: float = DEADLINE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.01)

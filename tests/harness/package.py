"""The Python package as a wheel would install it, without building one."""

import shutil
from pathlib import Path

from tests.harness.paths import DIST, REPOSITORY


def lay_out_package(site: Path) -> Path:
    """Returns the folder to put on Python's path."""
    package = shutil.copytree(REPOSITORY / "python" / "kafka_import", site / "kafka_import")
    (package / "_dist").symlink_to(DIST)
    return site

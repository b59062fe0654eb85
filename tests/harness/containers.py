"""Images and containers without a Docker engine or a registry: buildah, on a Debian base made by mmdebstrap."""

import subprocess
from pathlib import Path

from tests.harness.paths import CACHE

BASE = "localhost/debian"


class Buildah:
    """Keeps its images in `folder`. Containers share this machine's network, so they reach servers on loopback."""

    def __init__(self, folder: Path) -> None:
        archive = CACHE / "debian" / "base.tar"
        if not archive.exists():
            raise FileNotFoundError(f"{archive} is missing: `make debian` makes it")
        self._command = ["buildah", "--storage-driver=vfs", f"--root={folder}/root", f"--runroot={folder}/run"]
        self.bare_debian = self("from", "scratch")
        self("add", "--quiet", self.bare_debian, archive, "/")
        self("commit", "--quiet", self.bare_debian, BASE)

    def __call__(self, *arguments: str | Path) -> str:
        done = subprocess.run([*self._command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"buildah {arguments[0]} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout.strip()

    def run(self, container: str, *command: str, mounts: dict[Path, str] | None = None) -> str:
        volumes = [f"--volume={outside}:{inside}:ro" for outside, inside in (mounts or {}).items()]
        return self("run", "--isolation=chroot", *volumes, container, "--", *command)

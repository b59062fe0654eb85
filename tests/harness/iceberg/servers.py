"""MinIO, Iceberg's REST servlet, and an engine on its Java library."""

import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any, Self
from xml.etree import ElementTree

import pyarrow.fs  # type: ignore[import-untyped]

from tests.harness.paths import CACHE
from tests.harness.ports import LOOPBACK, free_ports
from tests.harness.process import ServerProcess, jars, run_script, with_jars
from tests.harness.waiting import wait_until

BUCKET = "lake"
ACCESS_KEY, SECRET_KEY = "tester", "planted-store-secret"
# Amazon's libraries, in pyarrow and in Java, would otherwise ask an instance's metadata service.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def _java(source: str, *arguments: object) -> list[str]:
    return with_jars(jars("iceberg"), str(Path(__file__).with_name(source)), *arguments)


class Minio(ServerProcess):
    def __init__(self, folder: Path) -> None:
        run_script("fetch-conda.sh", "minio", "minio-server=2025.01.20.14.49.07")
        [self._port] = free_ports(1)
        self.url = f"http://{LOOPBACK}:{self._port}"
        quiet = ["MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off"]
        login = [f"MINIO_ROOT_USER={ACCESS_KEY}", f"MINIO_ROOT_PASSWORD={SECRET_KEY}"]
        server = [str(CACHE / "minio/bin/minio"), "server", "--quiet", "--address", f"{LOOPBACK}:{self._port}"]
        folders = ["--certs-dir", str(folder / "certificates"), str(folder / "objects")]
        super().__init__(["env", *quiet, *login, *server, *folders], folder / "minio.log")
        self.files = pyarrow.fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region="us-east-1",
            endpoint_override=self.url,
            allow_bucket_creation=True,
        )
        # For pyiceberg and for Java.
        self.properties = {
            "s3.endpoint": self.url,
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
            "s3.region": "us-east-1",
            "s3.resolve-region": "false",
            "s3.path-style-access": "true",
            "client.region": "us-east-1",
            "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        }

    def __enter__(self) -> Self:
        def is_listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex((LOOPBACK, self._port)) == 0

        def has_bucket() -> bool:
            try:
                self.files.create_dir(BUCKET)
            except OSError:
                return False
            return True

        self.start(is_listening)
        wait_until(has_bucket, "MinIO to make a bucket")
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def temporary_keys(self) -> dict[str, str]:
        """From its STS, as a catalog vends them."""
        login = ["--aws-sigv4", "aws:amz:us-east-1:sts", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
        command = ["curl", "--silent", "--fail", "--noproxy", "*", *login, self.url + "/"]
        answer = subprocess.check_output([*command, "--data", "Action=AssumeRole&Version=2011-06-15"])
        names = {
            "access-key-id": "AccessKeyId",
            "secret-access-key": "SecretAccessKey",
            "session-token": "SessionToken",
        }
        return {
            f"s3.{name}": ElementTree.fromstring(answer).findtext(f".//{{*}}{tag}", "") for name, tag in names.items()
        }


class Catalog(ServerProcess):
    def __init__(self, folder: Path, minio: Minio) -> None:
        [port] = free_ports(1)
        self.url = f"http://{LOOPBACK}:{port}"
        own = {
            "uri": f"jdbc:sqlite:{folder}/catalog.db",
            "clients": 1,
            "jdbc.schema-version": "V1",
            "jdbc.strict-mode": "true",
        }
        properties = {**own, "warehouse": f"s3://{BUCKET}/warehouse", **minio.properties}
        super().__init__(
            _java("Catalog.java", port, *(f"{n}={v}" for n, v in properties.items())), folder / "catalog.log"
        )

    def __enter__(self) -> Self:
        self.start(lambda: "ready" in self.log.read_text())
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class JavaError(Exception):
    pass


class Java:
    """`Engine.java` lists what it can do."""

    def __init__(self, folder: Path) -> None:
        self._log = folder / "engine.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                _java("Engine.java"), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, encoding="utf-8"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def ask(self, **request: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline() or json.dumps({"error": self._log.read_text()}))
        if "error" in reply:
            raise JavaError(reply["error"])
        return reply["answer"]

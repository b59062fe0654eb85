"""The images, built and run by buildah. Compose's file is checked, and its commands are run without it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.avro import AvroWriter
from tests.harness.containers import BASE
from tests.harness.paths import DIST, REPOSITORY
from tests.harness.producer import produce
from tests.scenarios.test_scenarios import scenarios

pytestmark = pytest.mark.slow

DOCKER = REPOSITORY / "docker"
# What a proxy between this machine and the package registries is trusted by.
LOCAL_AUTHORITIES = Path("/usr/local/share/ca-certificates")
# Each codec, the registry, resuming, and both ways to host the extension.
CHOSEN_SCENARIOS = ["avro-types/", "compression/", "protobuf/", "resuming/", "stock-duckdb/"]


def check(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def start(buildah, target):
    """A container of a newly built image, and the image's entry point."""
    options = ["--isolation=chroot", "--pull-never", f"--build-arg=BASE={BASE}", f"--build-context=dist={DIST}"]
    if LOCAL_AUTHORITIES.is_dir():
        options.append(f"--volume={LOCAL_AUTHORITIES}:{LOCAL_AUTHORITIES}:ro")
    buildah("bud", *options, f"--file={DOCKER}/Dockerfile", f"--target={target}", f"--tag={target}", REPOSITORY)
    container = buildah("from", "--pull-never", f"localhost/{target}")
    return container, json.loads(buildah("inspect", container))["OCIv1"]["config"]["Entrypoint"]


@pytest.fixture(scope="module")
def compose():
    import yaml

    return yaml.safe_load(check("docker-compose", f"--file={DOCKER}/compose.yaml", "--profile=test", "config"))


def test_both_files_pass_their_linters(compose):
    check(Path(sys.executable).with_name("hadolint"), f"--config={DOCKER}/hadolint.yaml", DOCKER / "Dockerfile")

    targets = {name: service["build"]["target"] for name, service in compose["services"].items() if "build" in service}
    assert targets == {"host": "host", "scenarios": "scenarios"}


def test_the_host_runs_the_demo_and_is_not_root(buildah, compose, world):
    topic = world.new_topic(name="sales")
    writer = AvroWriter(world.registry, topic.name, json.loads((DOCKER / "demo/sale.avsc").read_text()))
    sales = [writer.record(json.loads(line)) for line in (DOCKER / "demo/sales.jsonl").read_text().splitlines()]
    command = [
        word.replace("kafka:9092", topic.broker.address).replace("http://registry:8081", world.registry.url)
        for word in compose["services"]["host"]["command"]
    ]
    container, entry_point = start(buildah, "host")

    for expected in ["cake,2,7.00", "cake,4,14.00"]:
        produce(topic, sales)
        assert expected in buildah.run(
            container, *entry_point, *command, "--format=csv", mounts={DOCKER / "demo": "/demo"}
        )

    topic.delete()
    assert buildah.run(container, "stat", "--format=%u", "/data/shop.duckdb") == "10001"


def test_the_scenarios_pass_in_the_image(buildah):
    """KAFKA_IMPORT_TEST_ALL_SCENARIOS=1 runs every one, which takes minutes more."""
    chosen = ["/"] if os.environ.get("KAFKA_IMPORT_TEST_ALL_SCENARIOS") else CHOSEN_SCENARIOS
    count = sum(any(part in scenario.id for part in chosen) for scenario in scenarios())
    container, entry_point = start(buildah, "scenarios")

    output = buildah.run(container, *entry_point, "--quiet", "-k", " or ".join(chosen))

    assert f"\n{count} passed" in output

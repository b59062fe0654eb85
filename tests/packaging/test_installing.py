"""The tarball, the wheel and a git URL, each installed outside the checkout and then used on real Kafka."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import duckdb
import pytest

from tests.harness.paths import DIST, REPOSITORY
from tests.harness.sql import arguments

pytestmark = pytest.mark.slow

OTHER_DUCKDB = "1.4.1"
USE_PACKAGE = """
import json, sys, kafka_import
assert kafka_import.__file__.startswith(sys.prefix)
print(sum(kafka_import.read(**json.loads(sys.argv[1])).read_all()["price"].to_pylist()))
print(len(kafka_import.connect("shop.duckdb").sql(f"FROM kafka_metadata({sys.argv[2]})").fetchall()))
"""


def run(*command, cwd, status=0, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env={**inherited, **environment}, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def tarball():
    found = list(DIST.glob("kafka-import-*.tar.gz"))
    assert len(found) == 1, "`make dist` leaves one tarball"
    return found[0]


@pytest.fixture(scope="module")
def unpacked(tarball, tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's unpacked")
    run("tar", "-xzf", tarball, cwd=folder)
    yield folder / tarball.name.removesuffix(".tar.gz")
    shutil.rmtree(folder)


@pytest.fixture
def pip(world):
    """Of a new environment. KAFKA_IMPORT_TEST_COMPILES=1 makes it compile, as a user's would."""
    venv = world.folder / "venv"
    run(sys.executable, "-m", "venv", venv, cwd=world.folder)
    prebuilt = "" if os.environ.get("KAFKA_IMPORT_TEST_COMPILES") else str(DIST)
    yield lambda *arguments: run(venv / "bin/pip", *arguments, cwd=world.folder, KAFKA_IMPORT_PREBUILT=prebuilt)
    shutil.rmtree(venv)


def assert_command_and_package_work(world, sales_script):
    tools, source = world.folder / "venv/bin", world.source()
    assert "4.70" in run(tools / "kafka-import", "run", "shop.duckdb", "-c", sales_script, cwd=world.folder)
    run(tools / "kafka-import", "no-such-command", cwd=world.folder, status=2)
    used = run(tools / "python", "-c", USE_PACKAGE, json.dumps(source), arguments(source), cwd=world.folder)
    assert used.split() == ["4.70", "1"]


def test_the_tarball_has_its_checksum_licences_and_completions(tarball, unpacked):
    run("sha256sum", "--check", f"{tarball.name}.sha256", cwd=DIST)
    licences = (unpacked / "LICENSE.third-party").read_text(errors="replace")
    complete = (
        'source "$0"; COMP_WORDS=(kafka-import exp); COMP_CWORD=1; '
        '$(complete -p kafka-import | grep -o "_kafka[^ ]*") kafka-import exp kafka-import; echo $COMPREPLY'
    )

    for part in [
        "librdkafka/LICENSE",
        "openssl/LICENSE",
        "krb5/NOTICE",
        "sasl2/COPYING",
        "zstd/LICENSE",
        "src/zlib/LICENSE",
    ]:
        assert f"---- {part}" in licences
    assert "DuckDB" in (unpacked / "LICENSE.duckdb").read_text()
    assert run("bash", "-c", complete, "share/bash-completion/completions/kafka-import", cwd=unpacked) == "export\n"
    assert "#compdef kafka-import" in (unpacked / "share/zsh/site-functions/_kafka-import").read_text()


def test_the_tarball_imports_on_a_bare_debian(buildah, tarball, sales_script):
    script = (
        'for tool in cc make cargo java python3; do ! command -v $tool || exit 1; done; tar -xzf "/dist/$0" -C /opt && '
        'ln -s /opt/kafka-import-*/bin/kafka-import /usr/local/bin && kafka-import run /tmp/shop.duckdb -c "$1"'
    )

    output = buildah.run(
        buildah.bare_debian, "/bin/sh", "-c", script, tarball.name, sales_script, mounts={DIST: "/dist"}
    )

    assert "4.70" in output


def test_another_duckdb_names_the_right_version(world, unpacked, pip):
    pip("install", f"duckdb=={OTHER_DUCKDB}")
    load = "import duckdb, sys; duckdb.connect(config={'allow_unsigned_extensions': True}).load_extension(sys.argv[1])"
    broken = shutil.copytree(unpacked, world.folder / "broken", copy_function=os.link)
    (broken / "lib/libduckdb.so").unlink()
    (broken / "lib/libduckdb.so").symlink_to(next(world.folder.glob("venv/**/_duckdb*.so")))

    extension = unpacked / "lib/kafka_import.duckdb_extension"
    from_duckdb = run(world.folder / "venv/bin/python", "-c", load, extension, cwd=world.folder, status=1)
    from_program = run(broken / "bin/kafka-import", "run", ":memory:", "-c", "SELECT 1", cwd=world.folder, status=1)

    assert f"DuckDB version 'v{duckdb.__version__}'" in from_duckdb
    assert f"DuckDB {duckdb.__version__}" in from_program


def test_a_wheel_gives_the_command_and_a_typed_package(world, sales_script, pip):
    pip("wheel", "--no-deps", REPOSITORY)
    [wheel] = world.folder.glob("*.whl")
    pip("install", wheel)

    assert_command_and_package_work(world, sales_script)
    native = [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".so")]
    assert native == ["kafka_import/_dist/lib/libduckdb.so"]
    (world.folder / "typed.py").write_text("import kafka_import\nreveal_type(kafka_import.connect())\n")
    python = f"--python-executable={world.folder}/venv/bin/python"
    assert "DuckDBPyConnection" in run(sys.executable, "-m", "mypy", python, "typed.py", cwd=world.folder)
    wheel.unlink()


def test_a_git_url_gives_the_same(world, sales_script, pip):
    # A repository of its own, so that what is not committed yet is tested too.
    repository = world.folder / "repository.git"
    run("git", "init", "--quiet", "--bare", repository, cwd=world.folder)
    git = ["git", f"--git-dir={repository}", f"--work-tree={REPOSITORY}", "-c", "user.name=t", "-c", "user.email=t@t"]
    run(*git, "add", "--all", cwd=REPOSITORY)
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message=Everything", cwd=REPOSITORY)

    pip("install", f"git+{repository.as_uri()}")

    assert_command_and_package_work(world, sales_script)

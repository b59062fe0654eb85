# Downloads and build output live in a cache, so that a fresh clone need not start from nothing.
export KAFKA_IMPORT_CACHE := $(or $(KAFKA_IMPORT_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kafka-import)
export CARGO_TARGET_DIR := $(or $(CARGO_TARGET_DIR),$(KAFKA_IMPORT_CACHE)/target)
export KAFKA_IMPORT_DIST := $(or $(DIST),dist)

VENV_BIN = "$$KAFKA_IMPORT_CACHE/venv/bin"
SLOW_VENV_BIN = "$$KAFKA_IMPORT_CACHE/slow-venv/bin"

# What each goal needs, so that one check can name all that is missing before any work starts.
needs.folder = rust npm
needs.quick = rust npm
needs.dist = rust npm
needs.demo = rust npm
needs.test = rust npm python kafka readers
needs.test-all = $(needs.test) kerberos go browser containers postgres micromamba
needs.chaos = $(needs.test) micromamba
needs.bench-steady = $(needs.test)
needs.bench = $(needs.test) micromamba
needs.lint = rust rust-lints python
needs.venv = python
needs.slow-venv = python
needs.spark-libs = kafka
needs.debian = containers
needs.jdbc-libs = kafka
needs.kafka-libs = kafka
needs.srfake = go

.PHONY: folder quick dist demo test test-all chaos bench bench-steady lint
.PHONY: prerequisites rust-tests target-dir venv slow-venv debian kafka-libs jdbc-libs spark-libs srfake

# Builds with one of Cargo's profiles, and lays out the result.
define build
@scripts/fetch-duckdb.sh
cargo build --profile $(1) --locked
@scripts/assemble-dist.sh $(1)
@scripts/add-extras.sh
endef

# All of `dist` but the tarball.
folder: target-dir
	$(call build,dist)

# The same, sooner: without link-time optimisation.
quick: target-dir
	$(call build,release)

dist: folder
	@scripts/make-tarball.sh

demo: quick
	@"$$KAFKA_IMPORT_DIST/bin/kafka-import" demo

test: quick rust-tests venv kafka-libs jdbc-libs
	$(VENV_BIN)/pytest -m "not slow" --numprocesses 2 --dist loadfile

test-all: dist rust-tests slow-venv debian spark-libs kafka-libs jdbc-libs srfake
	$(SLOW_VENV_BIN)/pytest

chaos: quick venv kafka-libs
	$(VENV_BIN)/python -m tests.chaos
	$(VENV_BIN)/python -m tests.chaos.lake
	$(VENV_BIN)/python -m tests.chaos.publishing

bench: folder slow-venv kafka-libs spark-libs
	status=0; for part in bench bench.changes bench.live bench.iceberg bench.publishing; do $(SLOW_VENV_BIN)/python -m $$part || status=$$?; done; exit $$status

bench-steady: folder venv kafka-libs
	$(VENV_BIN)/python -m bench.steady

lint: target-dir venv
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	$(VENV_BIN)/ruff check .
	$(VENV_BIN)/ruff format --check .
	$(VENV_BIN)/mypy

prerequisites:
	@scripts/check-prerequisites.sh $(sort $(foreach goal,$(or $(MAKECMDGOALS),dist),$(needs.$(goal))))

rust-tests: target-dir
	cargo test --release --locked

target-dir: prerequisites
	@scripts/claim-target-dir.sh

venv: prerequisites
	@scripts/make-venv.sh venv tests/requirements.txt

slow-venv: prerequisites
	@scripts/make-venv.sh slow-venv tests/requirements.txt tests/requirements-slow.txt

spark-libs: prerequisites
	@scripts/fetch-jars.sh spark

jdbc-libs: prerequisites
	@scripts/fetch-jars.sh jdbc

debian: prerequisites
	@scripts/make-debian.sh

kafka-libs: prerequisites
	@scripts/fetch-kafka.sh

srfake: prerequisites
	@scripts/build-srfake.sh

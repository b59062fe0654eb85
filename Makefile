# Downloads and build output live in a cache, so that a fresh clone need not start from nothing.
export KAFKA_IMPORT_CACHE := $(or $(KAFKA_IMPORT_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kafka-import)
export CARGO_TARGET_DIR := $(or $(CARGO_TARGET_DIR),$(KAFKA_IMPORT_CACHE)/target)
export KAFKA_IMPORT_DIST := $(or $(DIST),dist)

VENV_BIN = "$$KAFKA_IMPORT_CACHE/venv/bin"

# What each goal needs, so that one check can name all that is missing before any work starts.
needs.dist = rust npm
needs.demo = rust npm
needs.test = rust npm python kafka
needs.test-all = $(needs.test) kerberos go browser
needs.chaos = $(needs.test)
needs.bench-steady = $(needs.test)
needs.bench = $(needs.test)
needs.lint = rust rust-lints python
needs.venv = python
needs.kafka-libs = kafka
needs.srfake = go

.PHONY: dist demo test test-all chaos bench bench-steady lint prerequisites rust-tests target-dir venv kafka-libs srfake

dist: target-dir
	@scripts/fetch-duckdb.sh
	cargo build --release --locked
	@scripts/assemble-dist.sh

demo: dist
	@"$$KAFKA_IMPORT_DIST/bin/kafka-import" demo

test: rust-tests venv kafka-libs
	$(VENV_BIN)/pytest -m "not slow"

test-all: rust-tests venv kafka-libs srfake
	$(VENV_BIN)/pytest

chaos: dist venv kafka-libs
	$(VENV_BIN)/python -m tests.chaos

bench: dist venv kafka-libs
	$(VENV_BIN)/python -m bench

bench-steady: dist venv kafka-libs
	$(VENV_BIN)/python -m bench.steady

lint: target-dir venv
	cargo fmt --all --check
	cargo clippy --release --locked --all-targets -- -D warnings
	$(VENV_BIN)/ruff check .
	$(VENV_BIN)/ruff format --check .
	$(VENV_BIN)/mypy

prerequisites:
	@scripts/check-prerequisites.sh $(sort $(foreach goal,$(or $(MAKECMDGOALS),dist),$(needs.$(goal))))

rust-tests: dist
	cargo test --release --locked

target-dir: prerequisites
	@scripts/claim-target-dir.sh

venv: prerequisites
	@scripts/make-venv.sh

kafka-libs: prerequisites
	@scripts/fetch-kafka.sh

srfake: prerequisites
	@scripts/build-srfake.sh

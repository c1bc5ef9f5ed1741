PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNEL := plugins/bpe_backend/Cargo.toml
PARTS := $(patsubst %/pyproject.toml,./%,$(wildcard plugins/*/pyproject.toml)) ./tools ./adapters
SOURCES := uv.lock pyproject.toml $(PARTS:=/pyproject.toml) $(KERNEL) \
	$(shell find plugins/bpe_backend/src -type f)
# uv gets a small environment of its own, so that Python and make are all that you need.
UV := build/uv/bin/uv
# The extras name exact versions, which the workspace supplies, in place of folders.
PINNED := TOKENRY_PIN_EXTRAS=1
SYNC := $(PINNED) UV_PROJECT_ENVIRONMENT=$(VENV) $(UV) sync -q --locked --inexact --python $(PYTHON)

.PHONY: demo test test-install test-jobs test-s3 coverage lint lint-rust docs bench wheels lock

demo: $(VENV)/.product
	$(BIN)/python examples/demo.py

# Many tests start a new Python, which compiles the source each time where bytecode is not kept.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q core tools adapters $(wildcard plugins/*/tokenry_*)
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile $(ARGS)

test-install: $(VENV)/.dev
	$(BIN)/python -m pytest -q -m install -n 2 --dist loadgroup tests/packaging $(ARGS)

test-jobs: $(VENV)/.jobs
	$(BIN)/python -m pytest -q -m jobs $(ARGS)

coverage:
	$(MAKE) test ARGS="--cov --cov-report=term:skip-covered $(ARGS)"

test-s3: $(VENV)/.dev build/seaweedfs
	PATH="$(CURDIR)/build/seaweedfs/bin:$$PATH" $(BIN)/python -m pytest -q -m s3 tests/stores $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lint-rust:
	cargo fmt --manifest-path $(KERNEL) --check
	cargo clippy --manifest-path $(KERNEL) --locked --all-targets --all-features -- -D warnings
	cargo test --manifest-path $(KERNEL) --locked --quiet

docs: $(VENV)/.dev
	$(BIN)/python -m mkdocs build --strict --site-dir build/site

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)

wheels: $(UV)
	$(PINNED) $(UV) build -q --all-packages --wheel --no-create-gitignore --python $(PYTHON) -o dist

lock: $(UV)
	$(PINNED) $(UV) lock --python $(PYTHON)

# The reference for GGUF, from conda-forge. The tests that compare with it skip without it.
build/llama.cpp:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge 'llama.cpp=9222=cpu*'

# An S3 server, from conda-forge. The tests start it on loopback, and kill it in mid-job.
build/seaweedfs:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge seaweedfs=4.18

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/python -m pip install -q "uv>=0.11"

$(VENV)/.product: $(SOURCES) | $(UV)
	$(SYNC) --group demo
	touch $@

$(VENV)/.dev: $(SOURCES) | $(UV)
	$(SYNC) --group dev
	touch $@

# These two add large libraries and peers, which the lock file leaves out.
$(VENV)/.jobs: $(VENV)/.dev tests/adapters/requirements.txt
	$(BIN)/python -m pip install -q -r tests/adapters/requirements.txt megatron-core
	$(BIN)/python -m pip install -q --no-deps nemo-automodel  # only its reader of llm.c's shards
	touch $@

$(VENV)/.bench: $(VENV)/.dev benchmarks/requirements.txt
	$(BIN)/python -m pip install -q -r benchmarks/requirements.txt
	touch $@

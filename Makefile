PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip
PLUGINS := plugins/bpe_backend plugins/hf_backend plugins/sentencepiece_backend \
	plugins/small_backends plugins/gguf_format
KERNEL := plugins/bpe_backend/Cargo.toml
# The extras name exact versions, which the same pip command supplies, in place of folders.
PINNED := TOKENRY_PIN_EXTRAS=1

.PHONY: demo test test-install test-jobs lint lint-rust bench wheels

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

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lint-rust:
	cargo fmt --manifest-path $(KERNEL) --check
	cargo clippy --manifest-path $(KERNEL) --locked --all-targets --all-features -- -D warnings
	cargo test --manifest-path $(KERNEL) --locked --quiet

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)

wheels: $(BIN)/python
	$(PINNED) $(PIP) wheel --no-deps --wheel-dir dist . $(PLUGINS) ./tools ./adapters

# The reference for GGUF, from conda-forge. The tests that compare with it skip without it.
build/llama.cpp:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge 'llama.cpp=9222=cpu*'

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml $(PLUGINS:=/pyproject.toml) $(KERNEL) \
		$(shell find plugins/bpe_backend/src -type f) | $(BIN)/python
	$(PINNED) $(PIP) install -q -e ".[hub,chat]" $(addprefix -e ,$(PLUGINS))
	touch $@

$(VENV)/.dev: $(VENV)/.product requirements-dev.txt tools/pyproject.toml adapters/pyproject.toml
	$(PIP) install -q -r requirements-dev.txt -e "./tools[dask]" -e ./adapters
	touch $@

$(VENV)/.jobs: $(VENV)/.dev tests/adapters/requirements.txt
	$(PIP) install -q -r requirements-dev.txt -r tests/adapters/requirements.txt
	touch $@

$(VENV)/.bench: $(VENV)/.product benchmarks/requirements.txt tools/pyproject.toml
	$(PIP) install -q -r benchmarks/requirements.txt -e ./tools -e ./adapters
	touch $@

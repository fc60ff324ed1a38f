PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
EXPERIMENT ?= default
ARGS ?=
PORT ?= 5000

BIN := $(VENV)/bin
CLI := $(BIN)/metahash-bench

.PHONY: install sweep tune publish ui smoke test test-lowest lint bench

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | install
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@

sweep: install
	@$(CLI) sweep $(EXPERIMENT) $(ARGS)

tune: install
	@$(CLI) tune $(EXPERIMENT) $(ARGS)

# Copies a finished study's table and figures into experiments/, and rewrites the pages' tables.
publish: sweep
	@$(CLI) publish $(EXPERIMENT) --choices conf/tuned
	@$(BIN)/python -m benchmarks.pages

ui: install
	@$(CLI) ui --port $(PORT) $(ARGS)

smoke: install
	$(BIN)/python -m benchmarks.smoke $(ARGS)

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-lowest:
	uv venv --quiet --clear --python $(PYTHON) .venv-lowest
	uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable '.[onnx,ray,slurm]'
	uv pip install --quiet --python .venv-lowest hypothesis onnxruntime playwright pytest pytest-xdist
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip rejects this betty-ml's metadata, and later ones declare Python 3.10 at most.
bench: $(VENV)/.installed-bench
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps betty-ml==0.1.1
	$(BIN)/python -m benchmarks $(ARGS)

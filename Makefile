# Each target sets up what it needs in .venv, so a fresh clone needs only Python 3.11+ and make.
PYTHON ?= python3
BIN := .venv/bin
# The tests' matrices are small, so processes pay and BLAS threads do not.
ONE_THREAD := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

.PHONY: demo test lint docs floors installs unit bench

demo: .venv/.all
	$(BIN)/pu-models demo

test: .venv/.dev
	$(MAKE) -j2 installs floors docs lint
	$(MAKE) unit

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . build/site
	@echo "The manual is at file://$(CURDIR)/build/site/index.html"

floors: .venv/.dev
	$(ONE_THREAD) bash .ci/floors $(BIN)/python

installs: .venv/.dev
	$(ONE_THREAD) bash .ci/installs $(BIN)/python

unit: .venv/.dev
	$(ONE_THREAD) $(BIN)/pytest -q -n auto

bench: .venv/.bench
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.literature

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.all .venv/.docs .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

.venv/.dev: pyproject.toml $(wildcard examples/pu-piqp/*.*) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m pip install --quiet ./examples/pu-piqp
	touch $@ .venv/.docs

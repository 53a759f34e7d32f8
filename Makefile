# Each target sets up what it needs in .venv, so a fresh clone needs only Python 3.11+ and make.
PYTHON ?= python3
BIN := .venv/bin
OLDEST_PYOMO := 6.9.3

.PHONY: demo test lint unit oldest-pyomo installs bench

demo: .venv/.all
	$(BIN)/pu-models demo

test: lint oldest-pyomo installs unit

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests' matrices are small, so processes pay and BLAS threads do not.
unit: .venv/.dev
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto

oldest-pyomo: .venv/.dev .venv/pyomo-$(OLDEST_PYOMO)
	PYTHONPATH=.venv/pyomo-$(OLDEST_PYOMO) $(BIN)/python -c "import pyomo; assert pyomo.__version__ == '$(OLDEST_PYOMO)'"
	PYTHONPATH=.venv/pyomo-$(OLDEST_PYOMO) OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto tests/modeling tests/solving tests/formulations

installs: .venv/.dev
	bash .ci/installs $(BIN)/python

bench: .venv/.bench
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.all .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

.venv/.dev: pyproject.toml $(wildcard examples/pu-piqp/*.*) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m pip install --quiet ./examples/pu-piqp
	touch $@

.venv/pyomo-$(OLDEST_PYOMO): | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ pyomo==$(OLDEST_PYOMO)

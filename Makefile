# Each target sets up .venv first, so a new machine needs only Python 3.12 and make.
PYTHON ?= python3.12
BIN := .venv/bin
READY := .venv/.ready

ifneq ($(wildcard ../shared/data/upstream),)
export PYMC_GLMS_DATA ?= $(abspath ../shared/data/upstream)
endif

.PHONY: demo test lint docs bench calibrate

demo: $(READY)
	$(BIN)/python examples/demo.py

test: $(READY)
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(READY)
	$(BIN)/python -m sphinx --fail-on-warning --builder=html docs docs/_build/html

bench: $(READY)
	$(BIN)/python benchmarks/run.py $(JOBS)

calibrate: $(READY)
	$(BIN)/python benchmarks/calibrate.py

$(READY): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

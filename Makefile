# Each target sets up .venv first, so a new machine needs only make and Python 3.12 or later.
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null
# The tested version comes first.
CANDIDATES := python3.12 python3 python python3.13 python3.14 python3.15 ~/.pyenv/versions/*/bin/python
PYTHON ?= $(shell for name in $(CANDIDATES); do $$name $(NEW_ENOUGH) && echo $$name && break; done; true)
BIN := .venv/bin
READY := .venv/.ready
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

ifneq ($(wildcard ../shared/data/upstream),)
export PYMC_GLMS_DATA ?= $(abspath ../shared/data/upstream)
endif

.PHONY: demo test test-all lint docs bench calibrate

demo: $(READY)
	$(BIN)/python examples/demo.py

test: $(READY)
	$(PYTEST) -m "not slow"

test-all: test
	$(PYTEST) -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(READY)
	$(BIN)/python -m sphinx --jobs=2 --fail-on-warning --builder=html docs docs/_build/html

bench: $(READY)
	$(BIN)/python benchmarks/run.py $(JOBS)

calibrate: $(READY)
	$(BIN)/python benchmarks/calibrate.py

$(READY): setup.cfg constraints.txt
	@"$(PYTHON)" $(NEW_ENOUGH) || { \
		echo "This needs Python 3.12 or later. Install it, or name it: make PYTHON=/path/to/python" >&2; \
		exit 1; }
	"$(PYTHON)" -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Each target sets up .venv first. Choose the interpreter with `make PYTHON=python3.13 ...`.
PYTHON ?= python3 python3.13 python3.12
BIN = .venv/bin

.PHONY: demo test lint docs pages benchmark

demo: .venv/installed
	$(BIN)/python vignettes/leaf_discs.py
	@echo "The figures are in figures/."

test: .venv/installed
	$(BIN)/pytest -q -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed
	$(BIN)/mkdocs build --strict

pages: .venv/installed
	$(BIN)/python docs/render_vignettes.py

benchmark: .venv/installed
	$(BIN)/python benchmarks/against_bambi.py

.venv/installed: pyproject.toml
	@for python in $(PYTHON); do \
	    $$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null \
	        && exec $$python -m venv .venv; \
	done; \
	echo "formulasurv needs Python 3.12 or later, and none of these is: $(PYTHON)." >&2; \
	echo "Install one, then run: make PYTHON=/path/to/python3.12 $(MAKECMDGOALS)" >&2; \
	exit 1
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

# Most targets set up .venv first. Choose the interpreter with `make PYTHON=/path/to/python3.14 ...`.
PYTHON ?= python3.14
BIN = .venv/bin
LOWEST = .venv-lowest

.PHONY: demo test lint docs pages benchmark lowest

demo: .venv/installed
	$(BIN)/python vignettes/leaf_discs.py
	@echo "The figures are in figures/."

# The two workers fill two cores, so BLAS's own threads would only get in their way.
test: .venv/installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2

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

# The lowest declared version of Python and of each dependency, in a fresh environment.
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct '.[dask]'
	$(LOWEST)/bin/python tests/lowest_versions.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

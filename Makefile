PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: sweep test lint bench clean

sweep: $(VENV)/ready
	$(BIN)/jaxlat sweep srgan --blocks 0..5

test: $(VENV)/ready
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One at a time, on a quiet machine. ONLY="accuracy startup" picks some.
bench: $(VENV)/ready
	$(BIN)/python -m benchmarks $(ONLY)

$(VENV)/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jaxlat needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

clean:
	rm -rf .venv .venv-* dist

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
JAX_VERSIONS ?= 0.10.2 0.11.2 0.12.1
PINNED_JAX ?= 0.4.35 0.6.2
PYTEST := pytest -q -n 2 --dist worksteal

.PHONY: sweep test test-unit test-versions test-pinned test-cuda test-slurm test-manual lint check bench clean

sweep: $(VENV)/ready
	$(BIN)/jaxlat sweep srgan --blocks 0..5

test: $(VENV)/ready
	$(BIN)/$(PYTEST)

test-unit: $(VENV)/ready
	$(BIN)/pytest -q tests/unit

test-versions: $(JAX_VERSIONS:%=test-jax-%)

test-jax-%: $(VENV)/ready
	$(BIN)/uv venv --quiet --clear --no-project --python "$$($(BIN)/python -m jaxlat.runner.environments.pythons $*)" .venv-$*
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-$* --editable '.[dev]' 'jax==$*'
	.venv-$*/bin/$(PYTEST)

# jaxlat installs beside a project's pin of an old JAX, and measures all four workloads there.
test-pinned: $(PINNED_JAX:%=test-pinned-%)

test-pinned-%: $(VENV)/ready
	$(BIN)/uv venv --quiet --clear --no-project --python "$$($(BIN)/python -m jaxlat.runner.environments.pythons $*)" .venv-$*
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-$* . 'jax==$*'
	.venv-$*/bin/jaxlat sweep configs/quick.toml

# The CUDA compiler, 1.1 GB, needs no GPU. jaxlat installs it in a cache of the tests' own.
test-cuda: $(VENV)/ready
	JAXLAT_TEST_CUDA=$(abspath .venv-cuda) $(BIN)/$(PYTEST) tests/integration/cuda

# Real daemons, which the tests start and stop, in a network of their own. It needs root, and Debian's slurmctld,
# slurmd, slurm-client, munge and iproute2.
test-slurm: $(VENV)/ready
	unshare --net sh -ec 'ip link set lo up; ip address add 127.0.0.2/8 dev lo; $(BIN)/pytest -q -x tests/integration/slurm'

# The docs' examples, and installs from a wheel and from git. They need the package index.
test-manual: $(VENV)/ready
	$(BIN)/$(PYTEST) tests/integration/manual

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: $(VENV)/ready
	$(BIN)/jaxlat check configs/quick.toml

# One at a time, on a quiet machine. ONLY="accuracy startup" picks some.
bench: $(VENV)/ready
	$(BIN)/python -m pip install --quiet --editable '.[corpus]'
	$(BIN)/python -m benchmarks $(ONLY)

$(VENV)/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jaxlat needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

clean:
	rm -rf .venv .venv-* dist

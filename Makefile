PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TESTED := jaxlat/measure/environments/tested.txt
# The oldest JAX on which everything works. It is Colab's, and is tested with Colab's IPython.
OLDEST_JAX := 0.7.2
NEWEST_JAX = $(shell echo jax | $(BIN)/uv pip compile - --quiet --no-deps --python-version 3.99 | sed -n 's/^jax==//p')
PYTEST := pytest -q -n 2 --dist worksteal
# The tests whose outcome can depend on the release of JAX. Those of signals, of git and of renamed names cannot, and
# nor can the slowest checks of the workloads' arithmetic and of Python's imports.
AGAINST := what_is_not_in_the_module_can_still_change_the_work a_hoisted_constant_is_part_of_the_work \
	unchanged_code_is_compiled_once the_work_is_the_same_only_if_the_python_of_a_call_is
PROBES := every_feature_works_on_this_jax a_script_with_pmap_is_explained the_share_of_a_card_follows_the_release
ON_ANY_RELEASE := watch/test_ending.py::test_no_limit watch/test_ending.py::test_a_ scripts/test_check.py::test_against \
	worker/test_models.py::test_srgan_gradient worker/test_models.py::test_srgan_scan \
	sweep/test_targets.py::test_the_users_modules sweep/test_targets.py::test_workers_run_in_an_environment
BY_RELEASE := tests/unit/worker tests/unit/jax_compat tests/unit/rolling tests/unit/analysis/stablehlo \
	$(addprefix tests/integration/,explain fix python roll scripts shrink/test_workers.py tune watch worker sweep/test_devices.py sweep/test_targets.py) \
	$(addprefix tests/integration/check/test_against.py::test_,$(AGAINST)) \
	$(addprefix tests/integration/test_probes.py::test_,$(PROBES)) \
	--ignore tests/integration/watch/test_signals.py \
	$(addprefix --deselect tests/integration/,$(ON_ANY_RELEASE))

.PHONY: sweep test test-slow test-unit test-oldest test-newest test-renames test-cuda test-slurm test-manual lint check bench bytecode clean

sweep: bytecode
	$(BIN)/jaxlat sweep srgan --blocks 0..5

test: bytecode
	$(BIN)/$(PYTEST) -m "not slow"

test-slow: bytecode
	$(BIN)/$(PYTEST) -m slow

test-unit: $(VENV)/ready
	$(BIN)/pytest -q tests/unit

test-oldest: $(VENV)/ready
	$(MAKE) test-jax-$(OLDEST_JAX) ALSO=ipython==7.34.0

test-newest: $(VENV)/ready
	$(MAKE) test-jax-$(NEWEST_JAX)

test-jax-%: $(VENV)/ready
	$(BIN)/uv venv --quiet --clear --no-project --python "$$($(BIN)/python -m jaxlat.measure.environments.pythons $*)" .venv-$*
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-$* --editable '.[dev]' 'jax==$*' $(ALSO)
	.venv-$*/bin/python -m compileall -q jaxlat
	.venv-$*/bin/$(PYTEST) $(BY_RELEASE)

# Each private name of JAX's is renamed in turn. It takes most of an hour, or three minutes with JAXLAT_RENAMES=quick.
test-renames: bytecode
	$(BIN)/$(PYTEST) tests/integration/renames

# The CUDA compiler, 1.1 GB, needs no GPU. jaxlat installs it in a cache of the tests' own.
test-cuda: bytecode
	JAXLAT_TEST_CUDA=$(abspath .venv-cuda) $(BIN)/$(PYTEST) tests/integration/cuda

# Real daemons, which the tests start and stop, in a network of their own. It needs root, and Debian's slurmctld,
# slurmd, slurm-client, munge and iproute2.
test-slurm: bytecode
	unshare --net sh -ec 'ip link set lo up; ip address add 127.0.0.2/8 dev lo; $(BIN)/pytest -q -x tests/integration/slurm'

# The docs' examples, and installs from a wheel, from git and beside an old JAX. They need the package index.
test-manual: bytecode
	$(BIN)/$(PYTEST) tests/integration/manual

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: bytecode
	$(BIN)/jaxlat check configs/quick.toml

# One at a time, on a quiet machine. ONLY="accuracy startup" picks some.
bench: $(VENV)/ready
	$(BIN)/python -m pip install --quiet --constraint $(TESTED) --editable '.[corpus]'
	$(BIN)/python -m benchmarks $(ONLY)

# Under PYTHONDONTWRITEBYTECODE, every worker would otherwise compile jaxlat's own source again.
bytecode: $(VENV)/ready
	@$(BIN)/python -m compileall -q jaxlat

$(VENV)/ready: pyproject.toml $(TESTED)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jaxlat needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint $(TESTED) --editable '.[dev]'
	touch $@

clean:
	rm -rf .venv .venv-* dist

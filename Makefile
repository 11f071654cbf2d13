PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# Each worker runs a Spark of its own.
WORKERS ?= 2
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

# Left out of `test`, to keep it under ten minutes.
LONG := tests/spark/workflows/nightly tests/spark/exports
# Each installs another large program, or starts several servers.
NEIGHBOURS := $(addprefix tests/platforms/test_,airflow.py cluster.py mlflow.py)

.PHONY: demo test test-fast test-slow test-install test-platforms test-others test-neighbours lint

demo: $(INSTALLED)
	@$(BIN)/spec-metrics demo

test: $(INSTALLED)
	$(PYTEST) tests/spark tests/fast benchmarks/coverage $(addprefix --ignore=,$(LONG))

test-fast: $(INSTALLED)
	$(BIN)/pytest tests/fast

test-slow test-install test-platforms: test-%: $(INSTALLED)
	$(PYTEST) tests/$*

# In one session, so that neither worker waits for the other.
test-others: $(INSTALLED)
	$(PYTEST) tests/platforms $(LONG) tests/install tests/slow $(addprefix --ignore=,$(NEIGHBOURS))

test-neighbours: $(INSTALLED)
	$(PYTEST) $(NEIGHBOURS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml conf/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"spec-metrics needs Python 3.11 or later: name one, as in make demo PYTHON=python3.12.")'
	@echo "Installing into $(VENV); the first time takes a few minutes ..." >&2
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check -c conf/constraints.txt -e '.[spark,dev]'
	@touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# Each worker runs a Spark of its own.
WORKERS ?= 2
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

.PHONY: demo test test-fast test-slow test-install test-platforms test-others lint

demo: $(INSTALLED)
	@$(BIN)/spec-metrics demo

test: $(INSTALLED)
	$(PYTEST) tests/spark tests/fast benchmarks/coverage

test-fast: $(INSTALLED)
	$(BIN)/pytest tests/fast

test-slow test-install test-platforms: test-%: $(INSTALLED)
	$(PYTEST) tests/$*

# All that `test` leaves out, in one session, so that neither worker waits for the other.
test-others: $(INSTALLED)
	$(PYTEST) tests/platforms tests/install tests/slow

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

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The demo needs only the local engine. The checks need both, and their tools.
FOR_DEMO := $(VENV)/.installed-for-demo
INSTALLED := $(VENV)/.installed

# Each worker runs an engine of its own.
WORKERS ?= 2
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

# On Spark, left out of `test`, to keep it under ten minutes.
LONG := tests/spark/workflows/nightly tests/spark/exports tests/spark/storage/test_places.py
# Each installs another large program, or starts several servers.
NEIGHBOURS := $(addprefix tests/platforms/test_,airflow.py cluster.py mlflow.py)

.PHONY: demo java test test-local test-fast test-slow test-install test-platforms test-others \
	test-neighbours lint

demo: $(FOR_DEMO)
	@$(BIN)/spec-metrics demo

java:
	@"$(if $(JAVA_HOME),$(JAVA_HOME)/bin/)java" -version >/dev/null 2>&1 || { \
	echo "The tests run on both engines, and Spark needs Java: install Java 17 or 21 (on Debian," \
	"openjdk-17-jre-headless). make demo, test-local and test-fast need none." >&2; exit 1; }

test: java $(INSTALLED) test-local
	$(PYTEST) tests/spark tests/fast benchmarks/coverage $(addprefix --ignore=,$(LONG))

test-local: $(INSTALLED)
	SPEC_METRICS_ENGINE=local $(PYTEST) tests/spark

test-fast: $(INSTALLED)
	$(BIN)/pytest tests/fast

test-slow test-install test-platforms: test-%: java $(INSTALLED)
	$(PYTEST) tests/$*

# In one session, so that neither worker waits for the other.
test-others: java $(INSTALLED)
	$(PYTEST) tests/platforms $(LONG) tests/install tests/slow $(addprefix --ignore=,$(NEIGHBOURS))

test-neighbours: java $(INSTALLED)
	$(PYTEST) $(NEIGHBOURS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(FOR_DEMO): EXTRAS := local
$(INSTALLED): EXTRAS := spark,local,dev
$(FOR_DEMO) $(INSTALLED): pyproject.toml conf/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"spec-metrics needs Python 3.11 or later: name one, as in make demo PYTHON=python3.12.")'
	@echo "Installing into $(VENV); the first time takes a minute or more ..." >&2
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check -c conf/constraints.txt -e '.[$(EXTRAS)]'
	@touch $(FOR_DEMO) $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The demo needs only the local engine. The checks need both, and their tools.
FOR_DEMO := $(VENV)/.installed-for-demo
INSTALLED := $(VENV)/.installed

# Each worker runs an engine of its own.
WORKERS ?= 2
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder
WITHOUT_JAVA := tests/fast tests/local_engine
ON_SPARK := tests/two_engines tests/spark

.PHONY: demo docs java lint test test-long test-spark test-others test-slow test-install \
	test-platforms test-benchmarks test-stores

demo: $(FOR_DEMO)
	@$(BIN)/spec-metrics demo

docs: $(FOR_DEMO)
	$(BIN)/python -m docs.generate

test: $(INSTALLED)
	SPEC_METRICS_ENGINE=local $(PYTEST) tests/spark $(WITHOUT_JAVA) -m "not long"

test-long: $(INSTALLED)
	SPEC_METRICS_ENGINE=local $(PYTEST) tests/spark $(WITHOUT_JAVA) -m long

test-spark: java $(INSTALLED)
	SPEC_METRICS_ENGINE= $(PYTEST) $(ON_SPARK)

# By leaving folders out, so that a new one is run too.
test-others: java $(INSTALLED)
	SPEC_METRICS_ENGINE= $(PYTEST) tests $(addprefix --ignore=,$(WITHOUT_JAVA) $(ON_SPARK))

test-slow test-install test-platforms test-benchmarks test-stores: test-%: java $(INSTALLED)
	SPEC_METRICS_ENGINE= $(PYTEST) tests/$*

java:
	@"$(if $(JAVA_HOME),$(JAVA_HOME)/bin/)java" -version >/dev/null 2>&1 || { \
	echo "These tests run on Spark, which needs Java: install Java 17 or 21 (on Debian," \
	"openjdk-17-jre-headless). make demo and make test need none." >&2; exit 1; }

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(FOR_DEMO): EXTRAS := local
$(INSTALLED): EXTRAS := spark,local,notify,dev
$(FOR_DEMO) $(INSTALLED): pyproject.toml conf/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else \
	"spec-metrics needs Python 3.11 to 3.14: name one, as in make demo PYTHON=python3.12.")'
	@echo "Installing into $(VENV); the first time takes a minute or more ..." >&2
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check -c conf/constraints.txt -e '.[$(EXTRAS)]'
	@touch $(FOR_DEMO) $@

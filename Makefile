PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-fast test-install lint

demo: $(INSTALLED)
	@$(BIN)/spec-metrics demo

test: $(INSTALLED)
	$(BIN)/pytest tests/fast tests/spark

test-fast: $(INSTALLED)
	$(BIN)/pytest tests/fast

test-install: $(INSTALLED)
	$(BIN)/pytest tests/install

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

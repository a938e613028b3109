.PHONY: install run test lint typecheck

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

run: install
	$(BIN)/dvc repro

test: install
	$(BIN)/pytest -n 2

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy does not follow package-dir, so it checks the package as it is laid out when installed.
typecheck:
	@stage=$$(mktemp -d) && trap 'rm -r "$$stage"' EXIT && \
	cp -pR src/dataworth "$$stage" && cp -pR flows tasks "$$stage/dataworth" && cd "$$stage" && \
	$(BIN)/mypy --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p dataworth

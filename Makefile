.PHONY: install run test browser postgres lint typecheck docs releases bench

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt torch
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	$(BIN)/python -m compileall -q src flows tasks
	touch $@

run: install
	$(BIN)/dvc repro

test: install browser postgres
	$(BIN)/pytest -n 2

# The report's tests open it in Chromium: the system's, else Debian's, else Playwright's own.
browser: install
	@command -v chromium >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; } \
	|| $(BIN)/playwright install chromium

# The tests start a PostgreSQL server of their own, from the system's programs or else Debian's.
postgres:
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 \
	|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq postgresql; } \
	|| { echo "The tests need PostgreSQL's initdb; try: sudo apt-get install postgresql"; exit 1; }

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(AS_INSTALLED) && $(BIN)/lint-imports --no-cache --no-logo "$(CURDIR)/pyproject.toml"

# mypy and import-linter do not follow package-dir, so they check the package as it is installed.
AS_INSTALLED = stage=$$(mktemp -d) && trap 'rm -r "$$stage"' EXIT && \
	cp -pR src/dataworth "$$stage" && cp -pR flows tasks "$$stage/dataworth" && cd "$$stage"

typecheck:
	@$(AS_INSTALLED) && \
	$(BIN)/mypy --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p dataworth

docs: install
	$(BIN)/python docs/reference.py

# A short real flow from the wheel, without torch, at each end of the ranges in pyproject.toml.
releases: install
	.ci/releases 3.11 lowest-direct
	.ci/releases 3.13 highest

# pyDVL needs an older NumPy, so the peers have an environment of their own.
.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r $<
	touch $@

# DATA names a folder of the public data that docs/benchmarks.md lists.
bench: install browser .venv-peers/installed
	for name in valuation sampling steady groups refits gradient knn influence trees audit ingest report flow scaling sweep interfaces; do \
		$(BIN)/python -u -m benchmarks.$$name || exit; done
ifdef DATA
	$(BIN)/python -u -m benchmarks.pooled trees peers large million flow trace costs --bank "$(DATA)/bank/bank-full.csv"
	$(BIN)/python -u -m benchmarks.payouts --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.invented --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.intervals --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.suspects --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.suspects_speed --shapes --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.embeddings suspects flow stages --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.cleaning --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.declines --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.candidates --data "$(DATA)"
	$(BIN)/python -u -m benchmarks.trees --data "$(DATA)"
endif

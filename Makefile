# `make` sets everything up and runs the default experiment. `make test` lints, type-checks and tests.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PYTEST := "$(BIN)/pytest" -q --numprocesses 2 --dist loadgroup
export PATH := $(BIN):$(PATH)
export DVC_NO_ANALYTICS := 1

.PHONY: run setup lint check test-programs test test-cluster test-benchmarks test-install bench bench-gpu

run: setup
	"$(BIN)/dvc" repro
	@echo
	@"$(BIN)/chessmill" report
	@echo "Those commands need the environment: . $(VENV)/bin/activate"

setup: $(VENV)/.installed
	@scripts/install-stockfish "$(VENV)"

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "chessmill needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch "$@"

lint: $(VENV)/.installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

# Lint, types and the quick tests, in about three minutes.
check: setup
	$(MAKE) lint
	"$(BIN)/python" -m compileall -q pipeline
	$(PYTEST) -m 'not (slow or long or cluster or benchmark)'

dvc.yaml: pipeline/chessmill/project/stage_table.py pipeline/chessmill/tracking/pipeline_file.py | $(VENV)/.installed
	text="$$("$(BIN)/python" -m chessmill.tracking.pipeline_file)" && echo "$$text" > $@

test-programs:
	@scripts/install-packages tkscid:scid || echo "Without Scid, the tests that need it are skipped."
	@scripts/install-packages chromium:chromium chromedriver:chromium-driver || echo "Without Chromium, its tests are skipped."

# The tests start hundreds of processes, each of which would compile the source anew where Python writes no bytecode.
test: setup
	$(MAKE) --jobs 2 lint test-programs
	"$(BIN)/python" -m compileall -q pipeline
	export CHESSMILL_TEST_FOLDER="$$(mktemp -d)"; trap 'rm -rf "$$CHESSMILL_TEST_FOLDER"' EXIT; \
	$(PYTEST) -m 'not (cluster or long or benchmark)' || exit; \
	scripts/with-slurm $(PYTEST) -m 'cluster and not long' || { \
		[ $$? = 77 ] && [ "$$CI:$$(id -u)" != true:0 ] && echo "Without Slurm, the cluster tests are skipped."; }

# The cluster tests and the long ones. It needs root, to install Slurm and to start it in a private network.
test-cluster: setup test-programs
	scripts/with-slurm $(PYTEST) -m 'cluster or long'

# Checks that the benchmark commands still run. It needs Git's history, and takes too long for `make test`.
test-benchmarks: setup
	$(PYTEST) -m benchmark

# Installs a wheel and a Git URL into clean environments, and tries every command in each.
test-install:
	$(PYTHON) scripts/check_install.py

# `make bench PGN=games.pgn.zst` measures on your games, and with no file on generated ones. It rewrites the docs' table.
bench: setup
	@scripts/install-packages pgn-extract:pgn-extract || echo "Without pgn-extract, its row stays empty."
	"$(BIN)/python" -m pip install --quiet --requirement benchmarks/requirements.txt || echo "Its row stays empty."
	"$(BIN)/python" -m benchmarks --write docs/results/performance.md $(if $(PGN),"$(PGN)") $(if $(DUMP),--dump "$(DUMP)")

# Tokenising and training on this machine's GPU, in about 15 minutes. It needs neither DVC nor Stockfish.
bench-gpu: $(VENV)/.installed
	"$(BIN)/python" -m benchmarks.gpu

PYTHON ?= python3
BIN := .venv/bin
# The tests of one file share their fixtures, so a file goes to one worker.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

# The tests start hundreds of Pythons, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-full test-gpu lint

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "torchscrub needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/torchscrub demo

test: install
	$(PYTEST) -m 'not slow'

# What `make test` leaves out: cluster, fault, browser, install, slippage and other slow tests.
test-full: install
	@which chromium chromium-browser google-chrome | grep -q . || { apt-get -qq update && apt-get -qq install chromium >/dev/null; } \
		|| echo "The browser tests need Chromium: install the system's chromium package."
	$(PYTEST) -m slow

# On the torch of $(PYTHON), which needs pytest and nothing of ours: make test-gpu PYTHON=/path/to/python
test-gpu:
	$(PYTHON) -m pytest -c /dev/null --rootdir . --confcutdir tests/gpu -p no:cacheprovider -rs tests/gpu --device cuda

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs test-wheel test-lowest benchmarks

demo: .venv/base.installed
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in build/site. A broken link or docstring fails the build.
docs: .venv/docs.installed
	$(BIN)/mkdocs build --strict

# The main job from an empty folder, in a new environment that holds only the built wheel.
test-wheel:
	sh scripts/check_install.sh wheel

# The tests with the oldest version of each dependency that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install -q uv
	.venv-lowest/bin/uv pip install -q --python .venv-lowest --resolution lowest-direct -e ".[test]"
	NUMBA_CACHE_DIR=.venv-lowest/kernels .venv-lowest/bin/pytest -q -n auto --dist loadfile

# Rewrites the figures in docs/benchmarks.md. Needs MCFLEARN_DATA and an idle machine.
benchmarks: .venv/bench.installed
	$(BIN)/python -m benchmarks

.venv/base.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

BIN := .venv/bin

.PHONY: demo lint test test-install test-image test-oldest bench

$(BIN)/python:
	python3 -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e ".[$*]"
	touch $@

demo: .venv/has-core
	$(BIN)/python jobs/demo.py out/demo

lint: .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -q -rs -n 2 --dist loadfile

test-install:
	python3 tests/check_install.py wheel

test-image:
	python3 tests/check_image.py

# The same tests with each direct dependency at its lower bound.
test-oldest:
	python3 -m venv .venv/oldest
	.venv/oldest/bin/pip install --quiet uv
	.venv/oldest/bin/uv pip install --quiet --python .venv/oldest --resolution lowest-direct -e ".[plot,s3]"
	.venv/oldest/bin/uv pip install --quiet --python .venv/oldest -e ".[test]"
	.venv/oldest/bin/pytest -q -n 2 --dist loadfile

# Those two variables pin OpenBLAS to an older CPU, which would slow the peers too.
bench: .venv/has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

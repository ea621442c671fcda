PYTHON ?= python3
SUITE ?= cifar10-small
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo notebooks docs test slow-tests examples lint gpu-check suite paper-table

demo: .venv/package
	$(BIN)/pde-nn demo --out demo --overwrite

notebooks: .venv/notebooks
	$(BIN)/jupyter lab notebooks/1-transport.ipynb --ServerApp.root_dir=.

docs: .venv/docs
	$(BIN)/mkdocs build --strict

test: .venv/test
	$(PYTEST) -m "not slow"

slow-tests: .venv/test
	$(PYTEST) -m slow

# Every lesson, every example in the manual, and the benchmarks' own tests.
examples: .venv/test .venv/notebooks
	$(PYTEST) tests/examples benchmarks

lint: .venv/lint .venv/notebooks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gpu-check: .venv/test
	$(BIN)/python benchmarks/gpu_check.py

suite: .venv/package
	$(BIN)/python benchmarks/suite.py $(SUITE)
	$(BIN)/python benchmarks/suite_report.py

paper-table: .venv/package
	$(BIN)/python benchmarks/paper_table.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each of these files records that an install finished.
.venv/package: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/test .venv/lint .venv/notebooks .venv/docs: .venv/%: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	@touch $@ .venv/package

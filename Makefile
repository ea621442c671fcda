PYTHON ?= python3
SUITE ?= cifar10-small
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint gpu-check suite

demo: .venv/package
	$(BIN)/pde-nn demo --out demo --overwrite

test: .venv/test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gpu-check: .venv/test
	$(BIN)/python benchmarks/gpu_check.py

suite: .venv/package
	$(BIN)/python benchmarks/suite.py $(SUITE)
	$(BIN)/python benchmarks/suite_report.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Each of these files records that an install finished.
.venv/package: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/test .venv/lint: .venv/%: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	@touch $@ .venv/package

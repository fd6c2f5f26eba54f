# Each target installs what it needs into .venv. Python 3.11 or later is the only prerequisite.
PYTHON ?= python3
SPHINXOPTS ?=
PYTESTOPTS ?=
BENCHOPTS ?=

VENV := .venv
PIP := $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: html doctest quick test test-versions lint bench clean

html: $(VENV)/has-docs
	$(VENV)/bin/sphinx-build -W --keep-going -c . -b html -d docs/_build/doctrees $(SPHINXOPTS) docs docs/_build/html

doctest: $(VENV)/has-docs
	$(VENV)/bin/pytest --docval $(PYTESTOPTS) README.md docs examples

test: $(VENV)/has-docs $(VENV)/has-test
	$(VENV)/bin/pytest --numprocesses auto --dist loadfile $(PYTESTOPTS)

quick: $(VENV)/has-docs $(VENV)/has-test
	$(VENV)/bin/pytest -m "not (process or browser or server)" $(PYTESTOPTS)

test-versions:
	PYTHON=$(PYTHON) tools/test-versions

lint: $(VENV)/has-docs $(VENV)/has-test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict
	$(VENV)/bin/lint-imports --no-cache

bench: $(VENV)/has-docs $(VENV)/has-bench
	$(VENV)/bin/python benchmarks/speed.py $(BENCHOPTS)

clean:
	rm -rf docs/_build docs/gallery docs/sg_execution_times.rst .docval_cache

# torch goes first, so that no other package picks its version.
$(VENV)/has-torch: constraints.txt
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(PIP) torch
	touch $@

$(VENV)/has-%: pyproject.toml $(VENV)/has-torch
	$(PIP) --editable '.[$*]'
	touch $@

# Each target first sets up .venv from the pinned requirements.txt.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Two test processes with one thread each are quicker than one process with two.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

.PHONY: book lab test test-all lint notebooks bench assignments grade

book: $(READY)  ## build the HTML book into _build/html
	$(BIN)/jupyter-book build . -W --keep-going --all

lab: $(READY)  ## open the chapters in JupyterLab
	$(BIN)/jupyter lab --config=book/lab_config.py

test: lint  ## lint, types, unit tests, and every chapter against its stored outputs
	$(PYTEST) -m "not slow" tests
	$(PYTEST) --doctest-modules mmbook
	$(PYTEST) --nbval --nbval-current-env notebooks

test-all: test  ## also the browser, grading and installation tests; needs Chromium
	$(PYTEST) -m slow tests

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: $(READY)  ## run every chapter and store its outputs
	$(BIN)/python book/execute.py notebooks/[0-9]*.ipynb

bench: $(READY)  ## measure the speed ratios that the benchmarks page shows
	$(BIN)/python -m benchmarks $(ARGS)

assignments: $(READY)  ## write the student versions into release/
	$(BIN)/python -m course release

grade: $(READY)  ## grade the folder SUBMISSIONS into grades/
	$(BIN)/python -m course grade "$(SUBMISSIONS)" $(ARGS)

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e ".[dev]"
	touch $@

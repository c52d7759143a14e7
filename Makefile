# Each target sets up what it needs in $(VENV). Only Python 3.11 or newer and make are required.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
DEMO = build/demo
LOWEST = .venv-lowest
# Installing compiles these.
KERNELS = $(wildcard src/pacsquared/_kernels/*.[ch]) hatch_build.py
EXTRAS = test,lint,docs
# With ruff on the path, the reference's signatures are formatted.
MKDOCS = PATH="$(abspath $(BIN)):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs

# Compiling every module of every dependency takes minutes; let Python cache those it imports.
unexport PYTHONDONTWRITEBYTECODE
INSTALL = $(BIN)/python -m pip install --quiet --no-compile $(CONSTRAINTS:%=--constraint %)

# Nothing is installed into an environment that holds a file named "unmanaged".
ifneq ($(wildcard $(VENV)/unmanaged),)
INSTALL = @true
endif

.PHONY: demo test test-lowest lint format docs serve-docs setup

demo: $(VENV)/base.stamp
	@mkdir -p $(DEMO)
	$(BIN)/pacsquared fit examples/penguins-train.csv --target body_mass_g --out $(DEMO)/mass.p2
	$(BIN)/pacsquared evaluate $(DEMO)/mass.p2 examples/penguins-test.csv
	$(BIN)/pacsquared predict $(DEMO)/mass.p2 examples/penguins-test.csv --carry species --carry body_mass_g --out $(DEMO)/mass.csv
	@head -n 6 $(DEMO)/mass.csv
	$(BIN)/pacsquared fit examples/penguins-train.csv --target species --out $(DEMO)/species.p2
	$(BIN)/pacsquared evaluate $(DEMO)/species.p2 examples/penguins-test.csv

test: setup
	$(BIN)/pytest -n 2 --dist loadfile

# The tests again, in an environment of its own, with each dependency at its declared floor.
test-lowest: build/lowest.txt
	$(MAKE) test VENV=$(LOWEST) EXTRAS=test CONSTRAINTS=build/lowest.txt

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# The site, in build/site. Its search needs a server, which serve-docs starts on this machine.
docs: setup
	$(MKDOCS) build

serve-docs: setup
	$(MKDOCS) serve

setup: $(VENV)/development.stamp

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }
	$(INSTALL) --upgrade pip

$(VENV)/base.stamp: pyproject.toml $(KERNELS) | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	@touch $@

$(VENV)/development.stamp: pyproject.toml $(KERNELS) | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable '.[$(EXTRAS)]'
	@touch $@ $(VENV)/base.stamp

# torch is left out because the tests pin it, and the tools because users do not run them.
build/lowest.txt: pyproject.toml
	@mkdir -p build
	grep -Ev '^(torch|lint|docs|requires)' $< | grep -o '[a-z0-9_-]*>=[0-9.]*' | sed 's/>=/==/' >$@

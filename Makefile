PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint api

demo: $(VENV)/.installed
	$(BIN)/python main.py --config=configs/demo.py --fold=0

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

api: $(VENV)/.installed
	$(BIN)/python docs/make_api.py

# uv is several times as fast as pip, but does not read pip's settings, such as a mirror.
install = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e $(1) \
	|| $(BIN)/python -m pip install --quiet -e $(1)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.installed: requirements.txt pyproject.toml | $(BIN)/uv
	$(call install,.)
	touch $@

$(VENV)/.installed-dev: requirements.txt pyproject.toml | $(BIN)/uv
	$(call install,".[dev]")
	touch $@ $(VENV)/.installed

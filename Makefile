PYTHON ?= python3
BIN := .venv/bin
# `make train TORCH=cpu` takes torch's small build, without CUDA, from PyTorch's own index.
TORCH ?=
TORCH_PIN := $(shell grep '^torch==' requirements.txt)

.PHONY: train quick test lint docs

train: .venv/installed
	$(BIN)/python train.py $(ARGS)

quick:
	$(MAKE) test ARGS='-m "not slow" $(ARGS)'

# The tests start over a hundred interpreters, so they keep their bytecode whatever the shell says.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed-dev node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	npm run --silent lint

# The site is written to build/site. Its search needs a server: python -m http.server -d build/site
docs: .venv/installed-dev
	$(BIN)/python docs/make_reference.py
	$(BIN)/python docs/make_site.py

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/python:
	@$(PYTHON) utils/supported.py
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/python
ifeq ($(TORCH),cpu)
	$(BIN)/python -m pip install $(TORCH_PIN) --index-url https://download.pytorch.org/whl/cpu
else ifeq ($(shell uname -s),Linux)
	@echo "Installing. On Linux, torch from PyPI brings about 3 GB of CUDA libraries."
	@echo "Without an NVIDIA GPU, press Ctrl-C and run: make train TORCH=cpu"
endif
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@

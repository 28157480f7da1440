PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: install demo test test-slow test-simulated lint docs gpu-check bench-train bench-translate bench-prepare bench-documents bench-serve bench-stall

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt $(wildcard nmt/engines/compiled/core/*)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) -e .
	touch $@

.venv/.tools: .venv/.installed
	$(BIN)/python $(INSTALL) -e ".[test]"
	touch $@

.venv-peers/.installed: benchmarks/peers/requirements.txt constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python $(INSTALL) -r benchmarks/peers/requirements.txt
	touch $@

demo: install
	$(BIN)/nmt prepare demo
	$(BIN)/nmt train demo
	$(BIN)/nmt translate --model runs/demo < data/demo.en
	$(BIN)/nmt score --model runs/demo < /dev/null

test: .venv/.tools
	$(BIN)/pytest -q -n 2

test-slow: .venv/.tools
	$(BIN)/pytest -q -n 2 -m slow

test-simulated: .venv/.tools
	$(BIN)/pytest -q -n 2 --simulated-cuda -m "simulated or gpu"

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/python -m docs.reference

# Installs nothing, so that it works on a machine with no network. It needs only what nmt itself needs.
gpu-check: GPU_PYTHON = $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))
gpu-check:
	$(GPU_PYTHON) -m benchmarks.gpu $(ARGS)

bench-train: install .venv-peers/.installed
	$(BIN)/python -m benchmarks.train --peers .venv-peers $(ARGS)

bench-translate: .venv/.tools
	$(BIN)/python -m benchmarks.translate $(ARGS)

bench-prepare: install
	$(BIN)/python -m benchmarks.prepare $(ARGS)

bench-documents: install
	$(BIN)/python -m benchmarks.documents $(ARGS)

bench-serve: .venv/.tools
	$(BIN)/python -m benchmarks.serve $(ARGS)

bench-stall: .venv/.tools
	$(BIN)/python -m benchmarks.stall $(ARGS)

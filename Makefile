PYTHON ?= python3
BIN := .venv/bin
# With TORCH=cpu, a new .venv gets PyTorch's own build of that name in place of PyPI's.
TORCH :=
INSTALL_TORCH = $(BIN)/python -m pip install --quiet torch torchvision --index-url https://download.pytorch.org/whl/$(TORCH)

.PHONY: demo ui catalog inspection gpu test lint

demo: .venv/installed
	$(BIN)/rover-agent demo $(if $(FOLDER),"$(FOLDER)")

ui: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[ui]'
	$(BIN)/rover-agent ui --demo

catalog: .venv/installed
	$(BIN)/python examples/catalog.py $(if $(CATALOG),"$(CATALOG)") $(if $(FOLDER),"$(FOLDER)")

inspection: .venv/installed
	$(BIN)/python examples/inspection.py $(if $(GOOD),"$(GOOD)") $(if $(FOLDER),"$(FOLDER)")

# faiss-gpu and faiss-cpu share their files, so both go before one comes back.
gpu: .venv/installed
	$(BIN)/python -m pip uninstall --quiet --yes faiss-cpu faiss-gpu
	$(BIN)/python -m pip install --quiet 'faiss-gpu>=1.14.2' || { $(BIN)/python -m pip install --quiet faiss-cpu; exit 1; }
	$(BIN)/rover-agent doctor

# Reordering would leave the few slow tests on real models to the end, on one core.
test: .venv/dev-installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(if $(TORCH),$(INSTALL_TORCH))
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(if $(TORCH),$(INSTALL_TORCH))
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

PYTHON ?= python3
CONFIG ?= task3.yaml
FOLDS ?= 5
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo cv test test-slow test-gpu bench

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[paper,cluster,dev]"
	touch $@

demo: install
	$(BIN)/erf-cache build --dataset demo
	$(BIN)/erf cv --config demo.yaml --out runs/demo
	$(BIN)/python -m erf_lightning.cohorts.demo data/demo-inbox
	$(BIN)/erf predict --ckpt runs/demo/best.ckpt data/demo-inbox/scans --out runs/demo-worklist

cv: install
	$(BIN)/erf cv --config $(CONFIG) --folds $(FOLDS) $(ARGS)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -m "not slow and not gpu" -n 2 --dist loadfile

test-slow: install
	$(BIN)/pytest -m slow

test-gpu: install
	$(BIN)/pytest -m gpu

# SCANS: a folder of real scans. LESIONS: a table of the slices that show lesions. MONAI: a Python that has it.
# COHORTS: a folder of labelled cohorts from several hospitals.
bench: install
	$(BIN)/python -m benchmarks $(if $(SCANS),--scans "$(SCANS)") $(if $(LESIONS),--lesions "$(LESIONS)") \
		$(if $(COHORTS),--cohorts "$(COHORTS)") $(if $(MONAI),--monai "$(MONAI)") $(ARGS)

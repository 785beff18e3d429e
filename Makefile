PYTHON ?= python3
BIN := .venv/bin
UV := .tools/bin/uv
PIP := $(UV) pip install --quiet --python $(BIN)/python --only-binary :all: --compile-bytecode \
	--constraint constraints.txt
COMPILE := $(UV) pip compile --quiet --universal --no-annotate pyproject.toml

.PHONY: demo test install lint bench reference requirements

demo: install
	$(BIN)/python manage.py demo $(if $(PORT),--port $(PORT))

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

install: .venv/.installed

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# SHARED holds data/, baselines/ and tools/; see docs/benchmarks.md.
SHARED ?= ../shared
BENCHMARKS := designs pages study_commands analysis_speed foods music_commands music transfer
bench: .venv/.dev
	$(BIN)/python -m compileall -q analysis seasoning stimuli study_app
	$(BIN)/python -m benchmarks.server $(SHARED) $(if $(POSTGRES),--postgres $(POSTGRES))
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name $(SHARED) || exit; done

reference: install
	$(BIN)/python -m seasoning.reference > docs/commands.md

# Pins the latest releases. Run it after a change to pyproject.toml.
requirements: | $(UV)
	$(COMPILE) --upgrade --all-extras --no-header --output-file constraints.txt
	$(COMPILE) --upgrade --extra test --constraint constraints.txt \
		--custom-compile-command "make requirements" --output-file requirements.txt

# Any Python can install uv, which finds or downloads the version in .python-version.
# It runs outside this directory, where pyenv's python3 would fail if it lacked that version.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.tools"
	.tools/bin/python -m pip install --quiet --only-binary :all: uv

.venv/.created: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv
	@touch $@

.venv/.installed: pyproject.toml constraints.txt .venv/.created
	@echo "Installing into .venv, which takes a minute the first time..."
	$(PIP) --editable ".[food]"
	@$(BIN)/python -m compileall -q analysis seasoning stimuli study_app
	@touch $@

.venv/.dev: .venv/.installed
	$(PIP) --editable ".[food,postgres,dev]"
	@touch $@

# What the remaining tests need. PyTorch is large, so `make test` leaves it out.
.venv/.everything: .venv/.dev
	$(PIP) --editable ".[neural,cluster]"
	@touch $@

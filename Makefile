PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint programs

run: .venv/server.installed
	$(BIN)/epivox serve $(ARGS)

# The tests start hundreds of processes, which should not each compile every module.
test: lint programs
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 5 --dist loadfile --no-loadscope-reorder $(ARGS)

programs:
	-tests/install-programs.sh

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The tests compile the few modules that they use.
.venv/dev.installed: INSTALL := $(subst --quiet,--quiet --no-compile,$(INSTALL))

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing epivox[$*] into .venv"
	$(INSTALL) ".[$*]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Passwords for docker-compose.yml
.env:
	umask 077 && $(PYTHON) -c 'import secrets; [print(f"{name}_PASSWORD={secrets.token_hex(24)}") for name in ("REDIS", "GRAFANA")]' > $@

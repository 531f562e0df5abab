PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
WERROR ?= OFF
CPP := $(wildcard cpp/*.?pp cpp/bindings/*.?pp)

export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test lint format bench build clean

demo: build
	$(BIN)/python -m elm_native demo

test: build $(VENV)/.group-test
	$(BIN)/python -m pytest

lint: $(VENV)/.group-lint $(VENV)/.group-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP)

format: $(VENV)/.group-lint
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(CPP)

# Those two variables would hold NumPy's BLAS to a slower kernel.
bench: build $(VENV)/.group-test $(VENV)/.group-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest bench

build: $(VENV)/.built-werror-$(WERROR)

clean:
	rm -rf $(VENV) build dist third_party/eigen

$(VENV)/.tools: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1" cmake ninja $$($(BIN)/python -c \
	  "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['build-system']['requires'])")
	touch $@

$(VENV)/.group-%: $(VENV)/.tools
	$(PIP) install --group $*
	touch $@

# Without isolation the build folder stays valid, so only changed files are compiled again.
$(VENV)/.built-werror-$(WERROR): $(VENV)/.tools CMakeLists.txt $(wildcard cmake/*) $(CPP)
	@echo "Compiling the kernels (a few minutes the first time)"
	$(PIP) install --no-build-isolation --editable . -C build-dir='build/{wheel_tag}' \
	  -C cmake.define.ELM_NATIVE_WERROR=$(WERROR)
	rm -f $(VENV)/.built-werror-*
	touch $@

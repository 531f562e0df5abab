PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
WERROR ?= OFF
# The highest CPU level that `package` and `sanitize` build.
LEVEL ?= avx512
CPP := $(wildcard cpp/*.?pp cpp/bindings/*.?pp)

export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test lint format bench sanitize package build clean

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

# An environment of its own, since these kernels load only after the sanitizers' run time.
# Python never frees everything, so leaks are not counted.
sanitize: $(VENV)/.tools
	$(BIN)/python -m venv build/sanitize/venv
	$(BIN)/python -m pip --python build/sanitize/venv --quiet install . --group sanitize \
	  -C build-dir=build/sanitize/objects -C install.strip=false \
	  -C cmake.define.ELM_NATIVE_SANITIZE=ON -C cmake.define.ELM_NATIVE_HIGHEST_LEVEL=$(LEVEL)
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	  ASAN_OPTIONS=detect_leaks=0 build/sanitize/venv/bin/python -m pytest --capture=sys \
	  $(addprefix tests/test_,kernels.py pinv.py readout.py layers.py)

package: $(VENV)/.group-package
	PYTHON=$(PYTHON) LEVEL=$(LEVEL) .ci/package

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

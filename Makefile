PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
WERROR ?= OFF
# ON compiles only the level that this CPU runs, which is all that `demo` and `test` need.
THIS_CPU ?= $(if $(filter build bench,$(MAKECMDGOALS))$(wildcard $(VENV)/.built-OFF-*),OFF,ON)
BUILT := $(VENV)/.built-$(THIS_CPU)-$(WERROR)
# The highest CPU level that `package` and `sanitize` build.
LEVEL ?= avx512
CPP := $(wildcard cpp/*/*.?pp)
KERNEL_TESTS := $(wildcard tests/*/test_*kernels.py) tests/base/test_pinv.py \
  tests/readout/test_readout.py tests/layers/test_layers.py
# The version that `test-conda` takes from conda-forge.
CONDA_PYTHON ?= 3.14

export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test test-oldest test-clang test-arm test-conda lint lint-workflows format bench sanitize package build clean

demo: build
	$(BIN)/python -m elm_native demo

# Most tests keep only one core busy.
test: build $(VENV)/.group-test
	$(BIN)/python -m pytest -n 2 --dist worksteal

# In an environment of its own, with the oldest version that each requirement allows.
test-oldest: $(VENV)/.tools
	$(PIP) install uv
	$(BIN)/python -m venv --clear --without-pip build/oldest/venv
	$(BIN)/uv pip install --quiet --python build/oldest/venv --resolution lowest-direct \
	  -r pyproject.toml --group test
	$(PIP) --python build/oldest/venv install --no-deps . -C build-dir=build/oldest/objects \
	  -C cmake.define.ELM_NATIVE_THIS_CPU=ON
	build/oldest/venv/bin/python -m pytest

# Every CPU level. It needs clang and its OpenMP, which Debian has in clang and libomp-dev.
test-clang: $(VENV)/.tools
	$(BIN)/python -m venv build/clang/venv
	CXX=clang++ $(PIP) --python build/clang/venv install . --group sanitize \
	  -C build-dir=build/clang/objects -C cmake.define.ELM_NATIVE_WERROR=ON
	build/clang/venv/bin/python -m pytest -q $(KERNEL_TESTS)
	build/clang/venv/bin/python -m elm_native demo

# The native build comes first, since it fetches Eigen. The cases that are left out have a NumPy
# reference that takes minutes under emulation.
test-arm: build
	.ci/arm $(wildcard tests/*/test_*kernels.py) -k "not 785-1024"

# The whole suite on another Python, with every dependency from a wheel. It needs micromamba.
test-conda:
	micromamba create --quiet --yes --prefix $(abspath build/conda/env) --override-channels \
	  --channel conda-forge python=$(CONDA_PYTHON) "pip>=25.1"
	build/conda/env/bin/python -m pip install --quiet --only-binary :all: . --group test \
	  -C build-dir=build/conda/objects-$(CONDA_PYTHON) -C cmake.define.ELM_NATIVE_THIS_CPU=ON
	build/conda/env/bin/python -m pytest -q -n 2 --dist worksteal

lint-workflows:
	micromamba create --quiet --yes --prefix $(abspath build/actionlint) --override-channels \
	  --channel conda-forge actionlint
	build/actionlint/bin/actionlint .github/workflows/*.yml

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
	  $(KERNEL_TESTS)

package: $(VENV)/.group-package
	PYTHON=$(PYTHON) LEVEL=$(LEVEL) .ci/package

build: $(BUILT)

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
$(BUILT): $(VENV)/.tools CMakeLists.txt $(wildcard cmake/*) $(CPP)
	@echo "Compiling the kernels (a few minutes the first time)"
	$(PIP) install --no-build-isolation --editable . -C build-dir='build/{wheel_tag}' \
	  -C cmake.define.ELM_NATIVE_WERROR=$(WERROR) -C cmake.define.ELM_NATIVE_THIS_CPU=$(THIS_CPU)
	rm -f $(VENV)/.built-*
	touch $@

# Entry points only. CMake does the building, and scripts/ the rest.

BUILD := build
CMAKE_BUILD := cmake --build $(BUILD)
EXAMPLE := examples/data-parallel

WITH_TOOLS := PATH="$(CURDIR)/$(BUILD)/bin:$$PATH" PDEV_CACHE_DIR="$(CURDIR)/$(BUILD)/test/cache"
PYTEST := $(WITH_TOOLS) PDEV_VERIFY_EACH=1 PYTHONPATH="$(CURDIR)/test" $(BUILD)/tensorflow/bin/python -B \
  -m pytest -q --tb=short --disable-warnings -p no:cacheprovider
PIP_INSTALL := $(BUILD)/tensorflow/bin/pip install --quiet --disable-pip-version-check
# The newest JAX needs Python 3.12.
JAX_PYTHON := python3

.PHONY: all everything setup configure demo python test test-python test-sanitizers test-tensorflow \
  test-jax test-pjrt test-fuzzers fuzz packages test-packages wheel test-wheel test-clean-root \
  test-standalone test-gpu-bundle gpu-bundle lint-setup lint format docs bench bench-cluster clean

all: configure
	$(CMAKE_BUILD) --target pdev-tools

# With the tests and the benchmarks.
everything: configure
	$(CMAKE_BUILD)

setup:
	@scripts/install-packages.sh build

configure: setup
	@test -f $(BUILD)/build.ninja || cmake --preset clang

demo: all
	$(EXAMPLE)/run.sh $(BUILD)/bin/pd-run

test: everything
	$(WITH_TOOLS) ctest --test-dir $(BUILD) --output-on-failure --no-tests=error

test-sanitizers: all
	@scripts/install-packages.sh sanitizers
	$(WITH_TOOLS) cmake --workflow --preset asan
	$(WITH_TOOLS) cmake --workflow --preset tsan

test-fuzzers: configure
	@scripts/install-packages.sh sanitizers
	$(CMAKE_BUILD) --target fuzzers
	/usr/bin/python3 fuzz/run_fuzzers.py $(BUILD)

fuzz: setup
	@scripts/install-packages.sh sanitizers
	cmake --preset fuzz
	cmake --build $(BUILD)/fuzz-build --target fuzzers
	/usr/bin/python3 fuzz/run_fuzzers.py $(BUILD)/fuzz-build $(TARGETS) --seconds $(or $(SECONDS),600)

packages: configure
	@scripts/install-packages.sh packages
	$(CMAKE_BUILD) --target package

test-packages: packages
	scripts/check-install.sh packages $(BUILD)

wheel: setup
	@scripts/make-venv.sh $(BUILD)/tensorflow test/requirements.txt
	$(BUILD)/tensorflow/bin/pip wheel --quiet --disable-pip-version-check --no-build-isolation \
	  --no-deps --config-settings build-dir=$(BUILD)/wheel --wheel-dir $(BUILD)/packages .

test-standalone: packages wheel
	@scripts/install-packages.sh clean-root
	scripts/check-install.sh standalone $(BUILD)

test-wheel: setup
	scripts/check-install.sh wheel $(BUILD)

test-clean-root:
	@scripts/install-packages.sh clean-root
	scripts/check-install.sh clean-root $(BUILD)

test-tensorflow: all
	@scripts/make-venv.sh $(BUILD)/tensorflow test/requirements.txt
	$(PYTEST) --numprocesses auto --maxprocesses 4 --dist worksteal test/differential

test-jax: all
	@scripts/make-venv.sh $(BUILD)/tensorflow test/requirements.txt
	$(PYTEST) --numprocesses auto --maxprocesses 4 --dist worksteal test/stablehlo

# Without a second build of the compiler: the package then takes the one on PATH.
python: setup
	@scripts/make-venv.sh $(BUILD)/tensorflow test/requirements.txt
	$(PIP_INSTALL) --no-build-isolation \
	  --config-settings build-dir=$(BUILD)/python --config-settings cmake.define.PDEV_WERROR=ON \
	  --config-settings cmake.define.PDEV_BUILD_COMPILER=OFF .

test-python: all python
	$(PYTEST) test/python

test-pjrt: all python
	$(PYTEST) --numprocesses auto --maxprocesses 4 --dist worksteal test/pjrt

gpu-bundle: all
	@scripts/make-venv.sh $(BUILD)/tensorflow test/requirements.txt
	$(WITH_TOOLS) PYTHONPATH=bench/compare $(BUILD)/tensorflow/bin/python -B bench/gpu/bundle.py \
	  $(BUILD)/bin $(BUILD)/gpu-bundle

ifneq ($(wildcard $(or $(CUDA_HOME),$(CUDA_PATH),/usr/local/cuda)/bin/ptxas),)
test-gpu-bundle: gpu-bundle
	$(BUILD)/tensorflow/bin/python -B $(BUILD)/gpu-bundle/run.py --device SIMGPU
else
test-gpu-bundle:
	@echo "SKIPPED: the GPU bundle needs the CUDA Toolkit's libdevice and ptxas"
endif

lint-setup: configure python
	@scripts/install-packages.sh lint bench
	cmake $(BUILD) > /dev/null
	$(CMAKE_BUILD) --target pdev-generated-headers

lint: lint-setup
	scripts/lint.sh $(BUILD)

format:
	@scripts/install-packages.sh lint
	scripts/lint.sh $(BUILD) --fix

docs: configure
	$(CMAKE_BUILD) --target update-reference

# A benchmark fails if it misses a target, which must not keep the others from running.
bench: all python bench-cluster
	@scripts/install-packages.sh bench
	cmake $(BUILD) > /dev/null
	$(CMAKE_BUILD) --target pd-bench pd-limits
	@scripts/make-venv.sh $(BUILD)/compare bench/compare/requirements.txt
	@PYTHON=$(JAX_PYTHON) scripts/make-venv.sh $(BUILD)/jax bench/compare/requirements-jax.txt
	$(PIP_INSTALL) huggingface_hub safetensors
	$(PIP_INSTALL) --no-deps openvino==2026.5.1  # Its one dependency is for telemetry.
	status=0; \
	$(BUILD)/bin/pd-bench || status=1; \
	$(WITH_TOOLS) $(BUILD)/tensorflow/bin/python bench/library.py $(BUILD)/lib/libpdev_runtime.so || status=1; \
	$(WITH_TOOLS) PYTHONPATH=bench/compare $(BUILD)/tensorflow/bin/python -B bench/variables.py $(VARIABLES) || status=1; \
	$(WITH_TOOLS) PYTHONPATH=examples/fine-tuning $(BUILD)/tensorflow/bin/python -B bench/keras_work.py || status=1; \
	$(WITH_TOOLS) $(BUILD)/tensorflow/bin/python -B bench/jax_work.py || status=1; \
	$(WITH_TOOLS) $(BUILD)/tensorflow/bin/python -B bench/pipeline.py || status=1; \
	python3 bench/partition.py $(BUILD)/bin || status=1; \
	$(BUILD)/compare/bin/python -B bench/compile_time.py $(BUILD)/bin/pd-compile $(COMPILE_TIME) || status=1; \
	$(WITH_TOOLS) $(BUILD)/compare/bin/python -B bench/compare/compare.py --pd-run $(BUILD)/bin/pd-run \
	  --keras-python $(BUILD)/tensorflow/bin/python --jax-python $(BUILD)/jax/bin/python $(COMPARE) || status=1; \
	exit $$status

bench-cluster: all
	$(CMAKE_BUILD) --target pd-allreduce
	@scripts/make-venv.sh $(BUILD)/tensorflow test/requirements.txt
	$(WITH_TOOLS) PYTHONPATH=bench/compare $(BUILD)/tensorflow/bin/python -B bench/cluster/between_ranks.py

clean:
	rm -rf $(BUILD)

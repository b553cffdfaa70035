# Entry points only. CMake does the building, and scripts/ the rest.

BUILD := build
CMAKE_BUILD := cmake --build $(BUILD)
EXAMPLE := examples/data-parallel

.PHONY: all setup configure demo test test-tensorflow lint format docs bench clean

all: configure
	$(CMAKE_BUILD) --target pd-opt pd-compile pd-run

setup:
	@scripts/install-packages.sh build

configure: setup
	@test -f $(BUILD)/build.ninja || cmake --preset clang

demo: all
	$(EXAMPLE)/run.sh $(BUILD)/bin/pd-run

test: configure
	$(CMAKE_BUILD)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error

test-tensorflow: all
	@scripts/make-venv.sh $(BUILD)/tensorflow test/differential/requirements.txt
	PATH="$(CURDIR)/$(BUILD)/bin:$$PATH" PYTHONPATH=test PDEV_CACHE_DIR=$(BUILD)/test/cache \
	  $(BUILD)/tensorflow/bin/pytest -q --tb=short --disable-warnings -p no:cacheprovider \
	  test/differential

lint: configure
	@scripts/install-packages.sh lint bench
	cmake $(BUILD) > /dev/null
	$(CMAKE_BUILD) --target pdev-generated-headers
	scripts/lint.sh $(BUILD)

format:
	@scripts/install-packages.sh lint
	scripts/lint.sh $(BUILD) --fix

docs: configure
	$(CMAKE_BUILD) --target update-reference

bench: all
	@scripts/install-packages.sh bench
	cmake $(BUILD) > /dev/null
	$(CMAKE_BUILD) --target pd-bench pd-limits
	@scripts/make-venv.sh $(BUILD)/compare bench/compare/requirements.txt
	$(BUILD)/bin/pd-bench
	python3 bench/partition.py $(BUILD)/bin
	$(BUILD)/compare/bin/python -B bench/compare/compare.py --pd-run $(BUILD)/bin/pd-run $(COMPARE)

clean:
	rm -rf $(BUILD)

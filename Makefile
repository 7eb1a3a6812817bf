# Everyday commands. CMake does the work; docs/building.md has its options.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

configure = cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
build = cmake --build $(BUILD) --parallel $(JOBS)
ctest = cd $(BUILD) && ctest --output-on-failure --no-tests=error $(CTEST_FLAGS)
MAKEFLAGS += --no-print-directory

.PHONY: all test test-gpu clean

all:
	$(configure)
	$(build)

test: all
	$(ctest) --parallel $(JOBS)

test-gpu: all
	$(ctest) -C gpu -L gpu

clean:
	rm -rf $(BUILD)

# Each target installs what it needs: Debian packages, and Python packages into .venv.
PYTHON ?= python3
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
VENV := .venv/bin
GRADFOLD := build/release/gradfold
IN_TREE := PYTHONPATH=$(CURDIR)/build/release/python
ICPX := $(CURDIR)/.toolchains/sycl/bin/icpx
# Without an nvcc on the path, conda-forge's is installed.
NVCC ?= $(shell command -v nvcc)
CUDA_PACKAGES := cuda-nvcc=12.9 gxx=12
CONDA_CUDA := CUDACXX=$(CURDIR)/.toolchains/cuda/bin/nvcc CUDAHOSTCXX=$(CURDIR)/.toolchains/cuda/bin/g++ CXX=$(CURDIR)/.toolchains/cuda/bin/g++
# The peers' OpenMP threads would spin on the cores that the other workers need.
PARALLEL_PYTEST := OMP_WAIT_POLICY=passive $(VENV)/pytest -q -n $(JOBS) --dist worksteal
BENCH_PYTHON := .toolchains/bench/bin/python
BENCH_PIP := $(BENCH_PYTHON) -m pip install --quiet --root-user-action ignore
TIDY := .toolchains/lint/bin/clang-tidy
PLUGINS := $(CURDIR)/build/release/gradfold-plugins
QUICK_TESTS := -m 'not torch and not packaging and not device and not cluster and not browser and not neighbours and not tutorial'
CXX_FILES = $(shell find include src plugins python tests tools bench examples -name '*.cpp' -o -name '*.[ch]')

.PHONY: demo command build sycl cuda mpi test test-devices test-cuda-build test-clusters test-aarch64 test-clang test-extra test-long test-oldest lint sanitize sanitize-threads fuzz format docs bench figures match wheel clean
.NOTPARALLEL:

demo: command
	$(GRADFOLD) train examples/penguins.csv --target species -o build/penguins.gf
	$(GRADFOLD) predict build/penguins.gf examples/penguins.csv -o build/penguins-predicted.csv
	@sed -n '1p;2~60p' build/penguins-predicted.csv

command:
	@scripts/install-deps.sh build
	cmake --preset release --log-level=WARNING
	cmake --build --preset release -j $(JOBS) --target gradfold_command

.venv/dev: requirements-dev.txt
	@scripts/install-deps.sh test
	test -x $(VENV)/pip || $(PYTHON) -m venv .venv
	$(VENV)/pip install --quiet -r $<
	touch $@

.venv/torch: .venv/dev
	$(VENV)/pip install --quiet torch==2.13.0
	touch $@

build: .venv/dev
	@scripts/install-deps.sh build test
	cmake --preset release --log-level=WARNING -DGRADFOLD_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/python
	cmake --build --preset release -j $(JOBS)

# The CPU runtime shares the command's TBB, and that of 2025.3 needs a newer one than Debian 12 has.
# Its vectoriser makes wrong code for a processor that it does not know, so that is turned off.
sycl:
	@scripts/install-deps.sh build
	@scripts/install-toolchain.sh sycl dpcpp_linux-64=2024.2.1 intel-opencl-rt=2024.2.1 tbb=2021.13.0
	@sed -i '/^CL_CONFIG_USE_VECTORIZER/s/True/False/' .toolchains/sycl/lib/intel-ocl-cpu/cl.cfg
	cmake -S plugins -B build/sycl -G Ninja -DBACKEND=sycl -DCMAKE_CXX_COMPILER=$(ICPX) -DPLUGIN_FOLDER=$(PLUGINS)
	cmake --build build/sycl -j $(JOBS)

cuda:
	@scripts/install-deps.sh build
	$(if $(NVCC),,@scripts/install-toolchain.sh cuda $(CUDA_PACKAGES))
	$(if $(NVCC),,$(CONDA_CUDA)) cmake -S plugins -B build/cuda -G Ninja -DBACKEND=cuda -DPLUGIN_FOLDER=$(PLUGINS)
	cmake --build build/cuda -j $(JOBS)

mpi:
	@scripts/install-deps.sh build mpi
	cmake -S plugins/mpi -B build/mpi -G Ninja -DPLUGIN_FOLDER=$(PLUGINS) --log-level=WARNING
	cmake --build build/mpi

test: build
	ctest --preset release -j $(JOBS)
	$(IN_TREE) $(PARALLEL_PYTEST) $(QUICK_TESTS)

# One architecture is enough here. test-cuda-build compiles the rest.
test-devices: export CUDAARCHS ?= 80
test-devices: build sycl $(if $(NVCC),cuda) .venv/torch
	build/release/tests/gradfold_tests --gtest_filter='*/sycl:*/cuda' --gtest_brief=1
	$(IN_TREE) $(VENV)/pytest -q -m device
	GRADFOLD_PLUGIN_PATH=$(CURDIR)/build/release/tests/mock-gpu $(IN_TREE) $(VENV)/pytest -q tests/device/test_gpu.py

# Every architecture of the wheel, with conda-forge's nvcc. It needs no GPU. A kernel that spills
# registers or keeps an array in local memory fails it.
test-cuda-build:
	@scripts/install-deps.sh build
	@scripts/install-toolchain.sh cuda $(CUDA_PACKAGES)
	$(CONDA_CUDA) cmake -S plugins -B build/cuda-all -G Ninja -DBACKEND=cuda --log-level=WARNING \
	  -DCMAKE_CUDA_FLAGS='-Xptxas=-v,--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error'
	cmake --build build/cuda-all -j $(JOBS) --target plugin

test-clusters: build mpi
	$(IN_TREE) $(VENV)/pytest -q -m cluster

# The kernels and what runs on them, with NEON. The pinned hashes of trees must hold there too.
# Training the nets of a blend takes too long under emulation.
test-aarch64:
	@scripts/install-deps.sh build aarch64
	@scripts/fetch-aarch64-libraries.sh
	cmake --preset aarch64 --log-level=WARNING
	cmake --build build/aarch64 -j $(JOBS) --target gradfold_kernel_tests
	ctest --test-dir build/aarch64 -j $(JOBS) --output-on-failure --no-tests=error -E ABlendWithNets

# The C++ and Python suites, pinned hashes included, with Clang and libc++. A few tests use the
# release build's examples.
test-clang: build
	@scripts/install-deps.sh sources clang
	@scripts/fetch-sources.sh
	cmake --preset clang --log-level=WARNING -DGRADFOLD_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/python
	cmake --build build/clang -j $(JOBS)
	ctest --test-dir build/clang -j $(JOBS) --output-on-failure --no-tests=error
	GRADFOLD_COMMAND=$(CURDIR)/build/clang/gradfold PYTHONPATH=$(CURDIR)/build/clang/python \
	  $(PARALLEL_PYTEST) $(QUICK_TESTS)

test-extra: lint sanitize test-devices test-clusters test-aarch64 docs
	@scripts/install-deps.sh browser neighbours
	$(IN_TREE) $(PARALLEL_PYTEST) -m 'torch or packaging or browser or neighbours or tutorial'

test-long: test-cuda-build test-clang sanitize-threads test-oldest
	$(MAKE) fuzz FUZZ_SECONDS=600

# With PYTHON=python3.10, the interpreter is the oldest too.
test-oldest:
	@scripts/install-deps.sh build test
	scripts/test-oldest.sh $(PYTHON)

lint: build mpi .venv/torch
	@scripts/install-deps.sh lint
	@clang-format --dry-run --Werror $(CXX_FILES)
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	@# This release passes over system headers, which makes it several times faster than Debian's.
	@scripts/install-toolchain.sh lint clang-tools=22.1.0 clang=22.1.0
	@# Only GCC knows nanobind's flag, or can read the precompiled headers.
	@mkdir -p build/tidy
	sed -E 's/-mtls-dialect=gnu2|-include [^ ]*cmake_pch.hxx//' build/release/compile_commands.json \
	  > build/tidy/compile_commands.json
	@printf '%s\n' $(filter %.cpp,$(CXX_FILES)) | xargs -P $(JOBS) -n 1 $(TIDY) --quiet -p build/tidy \
	  $(addprefix --extra-arg=-I$(CURDIR)/,include src tests plugins) --extra-arg=-DHWY_COMPILE_ONLY_STATIC \
	  --extra-arg='-DGRADFOLD_PLUGIN=""' $$(mpicxx --showme:incdirs | xargs printf ' --extra-arg=-isystem%s')

sanitize: build
	cmake --preset sanitizers --log-level=WARNING
	cmake --build --preset sanitizers -j $(JOBS) --target gradfold_tests gradfold_command option_reference
	ctest --preset sanitizers -j $(JOBS)
	GRADFOLD_COMMAND=$(CURDIR)/build/sanitizers/gradfold $(IN_TREE) $(PARALLEL_PYTEST) tests/cli

sanitize-threads:
	@scripts/install-deps.sh build test
	cmake --preset threads --log-level=WARNING
	cmake --build --preset threads -j $(JOBS) --target gradfold_tests seeded_race option_reference
	ctest --preset threads -j $(JOBS)

# Each parser in FUZZ, or every one, for FUZZ_SECONDS. What fails is left in build/fuzz. A zstd frame
# may reserve a window of 2 GiB.
fuzz: FUZZ_SECONDS ?= 300
fuzz:
	@scripts/install-deps.sh build fuzz
	cmake --preset fuzz --log-level=WARNING
	cmake --build build/fuzz -j $(JOBS) --target fuzzer
	cd build/fuzz && printf '%s\n' $(or $(FUZZ),$$(tests/fuzzer)) | xargs -P $(JOBS) -I @ sh -c \
	  'mkdir -p corpus/@; FUZZ_TARGET=@ tests/fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	  -malloc_limit_mb=2100 -artifact_prefix=@- corpus/@ 2> @.log; status=$$?; echo "@: $$(tail -1 @.log)"; exit $$status'

format: .venv/dev
	@scripts/install-deps.sh lint
	@clang-format -i $(CXX_FILES)
	$(VENV)/ruff check --fix-only --quiet
	$(VENV)/ruff format --quiet

docs: build .venv/torch
	@scripts/install-deps.sh docs
	build/release/tests/option_reference .
	doxygen docs/Doxyfile
	$(IN_TREE) $(VENV)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/site

# BENCH picks parts, as in: make bench BENCH='fit predict'. The peers' current releases need a
# newer Python than the tests do, so the package is installed beside them.
bench: build mpi .toolchains/fbgemm
	$(BENCH_PIP) --upgrade -r requirements-bench.txt . -Cbuild-dir=build/bench-package
	$(BENCH_PYTHON) bench/run.py $(BENCH)

# FBGEMM loads only beside the release of PyTorch that it was built for.
.toolchains/fbgemm:
	@scripts/install-toolchain.sh bench python=3.13 pip
	$(BENCH_PIP) --no-compile --target $@ fbgemm-gpu-cpu==1.9.0 torch==2.14.1

# Writes the output of make bench into docs/benchmarks.md, the chart and the README.
figures: .venv/dev
	$(VENV)/python bench/publish.py build/bench

# Plays two exported chess nets, as in: make match FIRST=net.bin SECOND=old.bin PAIRS=500
match: SECOND ?= material
match: PAIRS ?= 100
match: NODES ?= 5000
match: build/match
	build/match "$(FIRST)" "$(SECOND)" $(PAIRS) $(NODES)

build/match: $(wildcard examples/engine/*)
	@scripts/install-deps.sh build
	@mkdir -p build
	$(CXX) -std=c++20 -O3 -march=native -pthread examples/engine/match.cpp -o $@

# For the version of $(PYTHON), or another as in: make wheel PYTHON_VERSION=3.13
wheel: PYTHON_VERSION ?= $(shell $(PYTHON) -c 'import sys; print(*sys.version_info[:2], sep=".")')
wheel: WHEEL_SOURCE ?= .
wheel: DIST ?= dist
wheel:
	@scripts/install-deps.sh sources
	scripts/build-wheel.sh $(PYTHON_VERSION) $(DIST) $(WHEEL_SOURCE)

clean:
	rm -rf build dist

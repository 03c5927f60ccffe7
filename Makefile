# Each target does all the set-up that it needs.

TARGET := $(or $(CARGO_TARGET_DIR),target)
LAB := $(TARGET)/release/wasmnic-lab

# Names the plugins' compiler, if set-up had to install one.
ENVIRONMENT := . ci/environment.sh

BUILD_TOOLS := gcc libc6-dev
IMAGE_TOOLS := mmdebstrap fakeroot e2fsprogs xz-utils debian-archive-keyring iproute2

KERNELS := stable new

FUZZ_SECONDS := 600
SOAK_PACKETS := 1000000000
SOAK_SECONDS := 1200

# What `make test-all` runs. ci/test.sh says what each part is.
PART := quick old stable new physical debug infiniband selftests rest

.PHONY: build demo test test-all bench dist sweep coverage fuzz soak lint
.PHONY: binaries-and-image image lab linters setup
.PHONY: test-parts test-drivers test-lints test-plugins test-programs test-tools

build: setup
	$(ENVIRONMENT) && cargo build --release --locked --workspace

demo: binaries-and-image
	$(LAB) run guest-tests/scripts/demo.sh

test:
	$(MAKE) --no-print-directory test-all PART=quick

test-all: test-tools
	$(MAKE) --no-print-directory --jobs KERNELS='$(KERNELS) old' \
		test-parts $(if $(filter quick,$(PART)),test-plugins test-drivers test-lints)

bench: binaries-and-image
	$(TARGET)/release/bench

dist: build
	ci/dist.sh $(TARGET)

sweep: binaries-and-image
	$(LAB) sweep

coverage: binaries-and-image
	ci/install-packages.sh bc bison flex libelf-dev lcov
	ci/coverage.sh $(LAB) $(TARGET)/coverage

fuzz: setup
	ci/install-packages.sh clang libclang-rt-dev g++ llvm python3
	$(ENVIRONMENT) && ci/fuzz.sh $(TARGET) $(FUZZ_SECONDS)

soak: binaries-and-image
	ci/install-packages.sh procps
	$(TARGET)/release/soak $(SOAK_PACKETS)
	guest-tests/scripts/soak-host.sh $(LAB) $(SOAK_SECONDS) configs/two-nics.toml
	guest-tests/scripts/soak-host.sh $(LAB) $(SOAK_SECONDS) configs/hns.toml
	guest-tests/scripts/soak-host.sh $(LAB) $(SOAK_SECONDS) configs/efa.toml

lint: setup linters
	$(ENVIRONMENT) && ci/lint.sh

# The image is built during the emulator's long compilation.
binaries-and-image: lab
	$(MAKE) --no-print-directory --jobs --assume-old=lab build image

image: lab
	ci/install-packages.sh $(IMAGE_TOOLS)
	nice -n 5 $(LAB) prepare $(addprefix --kernel=,$(KERNELS))

lab: setup
	$(ENVIRONMENT) && cargo build --release --locked --workspace --bin wasmnic-lab

test-parts: test-programs image
	$(ENVIRONMENT) && ci/test.sh $(LAB) $(PART)

# No clock matters to these three, so they make do with the time that the others leave.
test-plugins: image
	$(ENVIRONMENT) && ci/when-idle.sh ci/test.sh $(LAB) plugins

test-drivers: test-programs test-plugins
	ci/when-idle.sh $(LAB) prepare --kernel stable --device efa --device hns

test-lints: test-drivers linters
	$(ENVIRONMENT) && ci/when-idle.sh ci/lint.sh

# With the binaries, so that the library and its own tests compile side by side.
test-programs: lab
	$(ENVIRONMENT) && cargo test --release --locked --workspace --no-run

linters: setup
	$(ENVIRONMENT) && ci/install-linters.sh

# All at once, because two jobs cannot use apt at the same time.
test-tools:
	ci/install-packages.sh $(BUILD_TOOLS) $(IMAGE_TOOLS) git shellcheck python3-venv \
		clang lld tshark python3-scapy

setup:
	ci/install-packages.sh $(BUILD_TOOLS)
	$(ENVIRONMENT) && ci/install-wasm-target.sh

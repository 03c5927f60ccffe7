# Each target does all the set-up that it needs.

TARGET := $(or $(CARGO_TARGET_DIR),target)
LAB := $(TARGET)/release/wasmnic-lab

# Names the plugins' compiler, if set-up had to install one.
ENVIRONMENT := . ci/environment.sh

FUZZ_SECONDS := 600
SOAK_SECONDS := 1200

.PHONY: build demo test test-all bench dist sweep fuzz soak lint binaries-and-image image setup

build: setup
	$(ENVIRONMENT) && cargo build --release --locked --workspace

demo: binaries-and-image
	$(LAB) run guest-tests/scripts/demo.sh

test-all: TEST_OPTIONS := --include-ignored
test test-all: binaries-and-image lint
	ci/install-packages.sh clang lld tshark python3-scapy
	$(ENVIRONMENT) && ci/test.sh $(LAB) $(TEST_OPTIONS)

bench: binaries-and-image
	$(TARGET)/release/bench

dist: build
	ci/dist.sh $(TARGET)

sweep: binaries-and-image
	$(LAB) sweep

fuzz: setup
	ci/install-packages.sh clang libclang-rt-dev g++
	$(ENVIRONMENT) && ci/fuzz.sh $(TARGET) $(FUZZ_SECONDS)

soak: binaries-and-image
	ci/install-packages.sh procps
	guest-tests/scripts/soak-host.sh $(LAB) $(SOAK_SECONDS)

lint: setup
	$(ENVIRONMENT) && ci/install-linters.sh
	$(ENVIRONMENT) && ci/lint.sh

# The image is built during the emulator's long compilation.
binaries-and-image:
	$(MAKE) --no-print-directory --jobs build image

# With a target folder of its own, this waits for no other cargo.
image: setup
	ci/install-packages.sh mmdebstrap fakeroot e2fsprogs xz-utils debian-archive-keyring iproute2
	cargo run --quiet --locked --package wasmnic-lab --target-dir $(TARGET)/image -- prepare

setup:
	ci/install-packages.sh gcc libc6-dev
	$(ENVIRONMENT) && ci/install-wasm-target.sh

# Each target does all the set-up that it needs.

TARGET := $(or $(CARGO_TARGET_DIR),target)
LAB := $(TARGET)/release/wasmnic-lab

# Names the plugins' compiler, if set-up had to install one.
ENVIRONMENT := . ci/environment.sh

BUILD_TOOLS := gcc libc6-dev
IMAGE_TOOLS := mmdebstrap fakeroot e2fsprogs xz-utils debian-archive-keyring iproute2

FUZZ_SECONDS := 600
SOAK_SECONDS := 1200

# What `make test-all` runs. ci/test.sh says what each part is.
PART := quick old stable new physical rest

.PHONY: build demo test test-all bench dist sweep fuzz soak lint
.PHONY: binaries-and-image test-programs test-plugins test-tools image setup

build: setup
	$(ENVIRONMENT) && cargo build --release --locked --workspace

demo: binaries-and-image
	$(LAB) run guest-tests/scripts/demo.sh

test:
	$(MAKE) --no-print-directory test-all PART=quick

# The other jobs use the core that the emulator's long compilation leaves idle.
test-all: test-tools
	$(MAKE) --no-print-directory --jobs test-programs image $(if $(filter quick,$(PART)),lint test-plugins)
	$(ENVIRONMENT) && ci/test.sh $(LAB) $(PART)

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

# With the binaries, so that the library and its own tests compile side by side.
test-programs: setup
	$(ENVIRONMENT) && cargo test --release --locked --workspace --no-run

test-plugins: image
	$(ENVIRONMENT) && ci/test.sh $(TARGET)/image/debug/wasmnic-lab plugins

# All at once, because two jobs cannot use apt at the same time.
test-tools:
	ci/install-packages.sh $(BUILD_TOOLS) $(IMAGE_TOOLS) git shellcheck python3-venv \
		clang lld tshark python3-scapy

# With a target folder of its own, this waits for no other cargo.
image: setup
	ci/install-packages.sh $(IMAGE_TOOLS)
	CARGO_PROFILE_DEV_DEBUG=false \
		cargo run --quiet --locked --package wasmnic-lab --target-dir $(TARGET)/image -- prepare

setup:
	ci/install-packages.sh $(BUILD_TOOLS)
	$(ENVIRONMENT) && ci/install-wasm-target.sh

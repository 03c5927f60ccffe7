# Each target does all the set-up that it needs.

TARGET := $(or $(CARGO_TARGET_DIR),target)
LAB := $(TARGET)/release/wasmnic-lab

# Names the plugins' compiler, if set-up had to install one.
ENVIRONMENT := . ci/environment.sh

.PHONY: build demo test bench lint binaries-and-image image setup

build: setup
	$(ENVIRONMENT) && cargo build --release --locked --workspace

demo: binaries-and-image
	$(LAB) run guest-tests/scripts/demo.sh

test: binaries-and-image lint
	$(ENVIRONMENT) && ci/test.sh $(LAB)

bench: binaries-and-image
	ci/bench.sh $(LAB)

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

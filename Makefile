# Each target does all the set-up that it needs.

TARGET := $(or $(CARGO_TARGET_DIR),target)
LAB := $(TARGET)/release/wasmnic-lab

# Names the plugins' compiler, if set-up had to install one.
ENVIRONMENT := . ci/environment.sh

.PHONY: build demo test bench lint binaries-and-image setup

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

# Building the image is mostly waiting for downloads, so it runs beside the emulator's long build.
# The lab that does it has a target folder of its own, as cargo would replace it meanwhile.
binaries-and-image: setup
	ci/install-packages.sh mmdebstrap fakeroot e2fsprogs xz-utils debian-archive-keyring iproute2
	cargo run --locked --package wasmnic-lab --target-dir $(TARGET)/image-builder -- prepare & \
	$(MAKE) --old-file=setup build; built=$$?; wait $$! && exit $$built

setup:
	ci/install-packages.sh gcc libc6-dev
	$(ENVIRONMENT) && ci/install-wasm-target.sh

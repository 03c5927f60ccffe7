# For your own repository: runs tests/rdma.sh in two guests.
name: rdma
on: [push, pull_request]

env:
  WASMNIC_GIT: ${{ vars.WASMNIC_GIT }}

jobs:
  rdma:
    runs-on: ubuntu-latest
    container: rust:1.95-trixie
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        id: cache
        with:
          path: |
            ~/.cache/wasmnic
            /usr/local/cargo/bin/wasmnic*
          key: wasmnic-0.2.0
      - if: steps.cache.outputs.cache-hit != 'true'
        run: |
          apt-get update && apt-get install -y mmdebstrap fakeroot e2fsprogs xz-utils
          rustup target add wasm32-unknown-unknown
          cargo install --locked --git "$WASMNIC_GIT" wasmnic wasmnic-lab
          wasmnic-lab prepare
      - run: wasmnic-lab run --guests 2 --strict --junit rdma.xml tests/rdma.sh

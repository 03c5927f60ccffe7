#!/bin/bash
# Starts the driver, which cannot get far, and waits for wasmnic to say why. /share has the logs.
# shellcheck source=guest-tests/scripts/suite.sh
. "$(dirname "$0")/suite.sh"

modprobe mlx5_core &
eventually grep 'guest RAM is not shared' /share/wasmnic.log

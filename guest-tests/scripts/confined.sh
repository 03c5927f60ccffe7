#!/bin/bash
# One guest tries to reach the scratch files that tests/confinement.rs keeps in `elsewhere`.
# The argument is the host's name for the folder that holds it, `logs`, `share` and `scripts`.
set -eu
trap 'echo "FAILED: $BASH_COMMAND"' ERR

# refused CAUSE REQUEST...
refused() {
    local error
    if error=$(wasmnic ctl "${@:2}" 2>&1) || [[ $error != *"$1"* ]]; then
        echo "fail ${*:2}: $error"
    fi
}

for file in "$1/elsewhere/wire.pcapng" ../elsewhere/wire.pcapng; do
    refused outside start-capture "$file"
    refused outside --json inject nic0 -- "$file"
    refused outside add-fault effect=inject "capture=$file"
done
refused outside start-trace ../scripts/new
refused 'cannot use --dir' nics --dir=../elsewhere
refused 'another use' start-trace guest0-qemu.log
refused 'second name' start-capture ../share/hard
refused 'not a trace' start-trace ../share/notes

# The host's link stays one when it is moved, and the guest's own is none on the host.
mv /share/link /share/moved
refused 'is a link' start-capture ../share/moved/wire.pcapng
ln -s ../elsewhere/wire.pcapng /share/own
refused 'not a capture' start-capture ../share/own
mv /share/moved /share/result.xml

echo program >/share/setuid
chmod 6755 /share/setuid
[[ -u /share/setuid ]]
echo changed >/share/was-setuid
mknod /share/device c 1 3
if touch "$(dirname "$0")/new" 2>/dev/null; then echo "fail writable"; fi

# What stays inside works.
wasmnic ctl start-capture "$1/share/wire.pcapng"
wasmnic ctl stop-capture
wasmnic ctl start-trace trace.jsonl
wasmnic ctl inject nic0 ../scripts/frame.pcap
wasmnic ctl stop-trace
echo "ok confined"

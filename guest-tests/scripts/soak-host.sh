#!/bin/bash
# Runs on the host: soak.sh in a lab, while watching the emulator's memory and descriptors.
# The arguments are the lab's binary, the seconds to go on for, and the config.
set -euo pipefail

lab=$1
seconds=$2
allowed_growth_kib=1024

folder=$(dirname "$lab")/soak-$(basename "$3" .toml)
rm -rf "$folder"
mkdir "$folder"
exec {output}< <(exec "$lab" run --strict --config "$3" --timeout $((seconds + 300)) --share "$folder" \
    --out "$folder/logs" "$(dirname "$0")/soak.sh")
lab_process=$!

while read -r -u "$output" line; do
    echo "$line"
    [[ $line == *"round "*" passed" ]] || continue
    emulator=$(pgrep --parent $lab_process --exact wasmnic)
    awk '/^RssAnon/ { print $2 }' "/proc/$emulator/status" >>"$folder/memory"
    descriptors=("/proc/$emulator/fd/"*)
    echo ${#descriptors[@]} >>"$folder/descriptors"
    ((SECONDS < seconds)) || : >"$folder/stop"
done
wait $lab_process

# median head|tail FILE
# Of the first or last third. One sample may catch a guest in mid-reboot.
median() {
    local third=$((($(wc -l <"$2") + 2) / 3))
    "$1" -n $third "$2" | sort -n | sed -n "$((third / 2 + 1))p"
}

# expect_flat WHAT ALLOWED_GROWTH
expect_flat() {
    local first last
    first=$(median head "$folder/$1")
    last=$(median tail "$folder/$1")
    echo "$1: $first at first, $last at last"
    ((last <= first + $2)) || { echo "FAILED: the emulator's $1 grew" >&2 && exit 1; }
}

expect_flat memory $allowed_growth_kib
expect_flat descriptors 0

#!/bin/bash
# Installs those of the given Debian packages that are missing.
set -euo pipefail

if ! command -v apt-get >/dev/null; then
    echo "This host has no apt. Its own packages must provide: $*" >&2
    exit 0
fi

missing=()
for package; do
    status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null || true)
    [[ $status == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}" >&2
as_root=()
((EUID == 0)) || as_root=(sudo)
# One unreachable source fails the update, and may not be a source that we need.
"${as_root[@]}" apt-get -qq update || true
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${missing[@]}"

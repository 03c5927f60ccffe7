# shellcheck shell=bash
# Makes usr/, which holds QEMU with its libraries and firmware.
unpack tree trixie-backports qemu-system-x86
mv tree/usr usr
rm -r tree usr/share/{doc,locale,man}

#!/usr/bin/python3
"""Runs a command while the NIC's driver runs an XDP program that lets every frame pass.

Usage: with_xdp.py COMMAND...
"""

import ctypes
import os
import socket
import struct
import subprocess
import sys

SYS_BPF = 321
PROG_LOAD, LINK_CREATE = 5, 28
PROG_TYPE_XDP, ATTACH_XDP, IN_THE_DRIVER = 6, 37, 4
# r0 = XDP_PASS; exit
PROGRAM = bytes.fromhex("b7000000 02000000 95000000 00000000")


def bpf(command: int, attributes: bytes) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor: int = libc.syscall(SYS_BPF, command, attributes, len(attributes))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def main() -> None:
    texts = [ctypes.create_string_buffer(text) for text in (PROGRAM, b"Dual MIT/GPL")]
    places = map(ctypes.addressof, texts)
    program = bpf(PROG_LOAD, struct.pack("2I2Q", PROG_TYPE_XDP, len(PROGRAM) // 8, *places))
    interface = socket.if_nametoindex(os.environ["LAB_NETDEV"])
    bpf(LINK_CREATE, struct.pack("4I", program, interface, ATTACH_XDP, IN_THE_DRIVER))
    sys.exit(subprocess.run(sys.argv[1:], check=False).returncode)


if __name__ == "__main__":
    main()

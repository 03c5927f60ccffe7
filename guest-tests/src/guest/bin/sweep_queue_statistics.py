#!/usr/bin/python3 -IS
"""Asks the kernel for the statistics of an interface's queues, as no tool in the guests does."""

import socket
import struct
import sys

NETLINK_GENERIC = 16
REQUEST, DUMP = 0x1, 0x300
CONTROLLER, GET_FAMILY, FAMILY_ID, FAMILY_NAME = 0x10, 3, 1, 2
GET_QUEUE_STATISTICS, INTERFACE, SCOPE = 12, 1, 4
WHOLE_DEVICE, EACH_QUEUE = 0, 1
HEADERS = 20


def ask(family: int, flags: int, command: int, attributes: dict[int, bytes]) -> dict[int, bytes]:
    """Gives the attributes of the first answer. Those of the question need no padding."""
    link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC)
    body = b"".join(struct.pack("HH", 4 + len(it), key) + it for key, it in attributes.items())
    link.send(struct.pack("IHHIIBBxx", HEADERS + len(body), family, flags, 0, 0, command, 1) + body)
    answer = link.recv(1 << 16)
    length, kind = struct.unpack_from("IH", answer)
    rest, found = answer[HEADERS:length] if kind == family else b"", {}
    while rest:
        length, key = struct.unpack_from("HH", rest)
        found[key], rest = rest[4:length], rest[(length + 3) & ~3 :]
    return found


netdev = ask(CONTROLLER, REQUEST, GET_FAMILY, {FAMILY_NAME: b"netdev\0\0"})
if FAMILY_ID in netdev:
    (family,) = struct.unpack("H", netdev[FAMILY_ID])
    for scope in WHOLE_DEVICE, EACH_QUEUE:
        question = {INTERFACE: struct.pack("I", int(sys.argv[1])), SCOPE: struct.pack("I", scope)}
        print(ask(family, REQUEST | DUMP, GET_QUEUE_STATISTICS, question))

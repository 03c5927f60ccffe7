#!/usr/bin/python3
"""Sends traffic that exercises one Ethernet feature, or receives and checks it.

Usage: packets.py send|receive RECEIVER_ADDRESS KIND [ARGUMENT...]
"""

import ctypes
import fcntl
import os
import random
import select
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable

PORT = 5000
FLOWS = 64
SEGMENT_SIZE = 1000
UDP_SEGMENT = 103
SO_RCVBUFFORCE = 33
SO_TIMESTAMPING = 37
# Stamp in hardware when sending and when receiving, and report those stamps.
HARDWARE_STAMPS = 1 << 0 | 1 << 2 | 1 << 6
SIOCSHWTSTAMP = 0x89B0
ETH_P_ALL = 3
EXPERIMENTAL_ETHERTYPE = b"\x88\xb5"
BROADCAST = "ff:ff:ff:ff:ff:ff"


class End:
    def __init__(self, is_sender: bool, receiver: str) -> None:
        self.is_sender = is_sender
        self.receiver = (receiver, PORT)
        self.family = socket.AF_INET6 if ":" in receiver else socket.AF_INET

    def open(self, kind: socket.SocketKind) -> socket.socket:
        """Returns a socket once the receiver's is ready."""
        own = socket.socket(self.family, kind)
        if not self.is_sender:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            own.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20)
            own.bind(self.receiver)
            if kind == socket.SOCK_STREAM:
                own.listen()
        barrier()
        return own


def barrier() -> None:
    subprocess.run(["barrier"], check=True)


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def require(condition: bool, problem: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {problem}")


def tcp(end: End, through: str | None = None) -> None:
    """With `through`, a segment routing header takes the stream past that address."""
    data = noise(4 << 20)
    with end.open(socket.SOCK_STREAM) as own:
        if end.is_sender:
            if through:
                route = bytes([0, 4, 4, 1, 1]).ljust(24, b"\0")
                route += socket.inet_pton(end.family, through)
                own.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RTHDR, route)
            own.connect(end.receiver)
            own.sendall(data)
        else:
            require(own.accept()[0].makefile("rb").read() == data, "the stream differs")


def udp_flows(end: End) -> None:
    """One datagram from each of many ports, of odd and even lengths."""
    datagrams = [noise(200 + flow) for flow in range(FLOWS)]
    with end.open(socket.SOCK_DGRAM) as own:
        if end.is_sender:
            for flow, datagram in enumerate(datagrams):
                with socket.socket(end.family, socket.SOCK_DGRAM) as source:
                    source.bind(("", 1024 + 997 * flow))
                    source.sendto(datagram, end.receiver)
        else:
            require({own.recv(2000) for _ in datagrams} == set(datagrams), "a datagram differs")


def udp_segments(end: End) -> None:
    data = noise(20 * SEGMENT_SIZE + 333)
    with end.open(socket.SOCK_DGRAM) as own:
        if end.is_sender:
            own.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, SEGMENT_SIZE)
            own.sendto(data, end.receiver)
        else:
            for start in range(0, len(data), SEGMENT_SIZE):
                segment = data[start : start + SEGMENT_SIZE]
                require(own.recv(len(data)) == segment, f"the segment at {start} differs")


def bad_checksum(end: End) -> None:
    """A NIC that vouched for every checksum would let the first datagram through."""
    bad, good = noise(300), noise(301)
    with end.open(socket.SOCK_DGRAM) as own:
        if end.is_sender:
            with socket.socket(end.family, socket.SOCK_RAW, socket.IPPROTO_UDP) as raw:
                header = struct.pack("!4H", PORT, PORT, 8 + len(bad), 0x0BAD)
                raw.sendto(header + bad, (end.receiver[0], 0))
            own.bind(("", PORT))
            own.sendto(good, end.receiver)
        else:
            require(own.recv(2000) == good, "a datagram with a bad checksum arrived")


def timestamps(end: End) -> None:
    """A datagram's stamp lies between two readings of the PTP clock, at either end."""
    setting = ctypes.create_string_buffer(struct.pack("3i", 0, 1, 1))
    request = struct.pack("16sP16x", os.environ["LAB_NETDEV"].encode(), ctypes.addressof(setting))
    with open("/dev/ptp0", "rb") as device, end.open(socket.SOCK_DGRAM) as own:
        clock = ~device.fileno() << 3 | 3
        fcntl.ioctl(own, SIOCSHWTSTAMP, request)
        own.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPING, HARDWARE_STAMPS)
        before = time.clock_gettime_ns(clock)
        barrier()
        if end.is_sender:
            own.sendto(noise(100), end.receiver)
            select.select([own], [], [], 30)
        notes = own.recvmsg(2000, 1000, socket.MSG_ERRQUEUE if end.is_sender else 0)[1]
        stamps = next(data for _, kind, data in notes if kind == SO_TIMESTAMPING)
        seconds, nanoseconds = struct.unpack("32x2q", stamps)
        stamp = seconds * 10**9 + nanoseconds
        require(before < stamp < time.clock_gettime_ns(clock), f"the stamp {stamp} is off")


def frames(end: End, fate: str, destination: str, vlan: str | None = None) -> None:
    """Sends a probe and then a broadcast, whose arrival shows that the probe had its chance."""

    def frame(address: str, tag: bytes, text: bytes) -> bytes:
        source = own.getsockname()[4]
        header = bytes.fromhex(address.replace(":", "")) + source + tag + EXPERIMENTAL_ETHERTYPE
        return bytes(header + text.ljust(60))

    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as own:
        own.bind((os.environ["LAB_NETDEV"], ETH_P_ALL))
        # Drivers apply a new filter from a work queue, and nothing tells when they are done.
        time.sleep(0.5)
        barrier()
        if end.is_sender:
            tag = struct.pack("!HH", 0x8100, int(vlan)) if vlan else b""
            own.send(frame(destination, tag, b"the probe"))
            own.send(frame(BROADCAST, b"", b"the end"))
        else:
            probes = 0
            while b"the end" not in (received := own.recv(10000)):
                probes += b"the probe" in received
            wanted = {"arrive": 1, "vanish": 0}[fate]
            require(probes == wanted, f"a frame to {destination} (VLAN {vlan}) came {probes} times")


KINDS: dict[str, Callable[..., None]] = {
    "tcp": tcp,
    "udp-flows": udp_flows,
    "udp-segments": udp_segments,
    "bad-checksum": bad_checksum,
    "timestamps": timestamps,
    "frames": frames,
}


def main() -> None:
    role, receiver, kind, *arguments = sys.argv[1:]
    socket.setdefaulttimeout(30)
    KINDS[kind](End(role == "send", receiver), *arguments)
    barrier()


if __name__ == "__main__":
    main()

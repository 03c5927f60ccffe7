#!/usr/bin/python3
"""Runs on the host, and holds `wasmnic decode` against tshark, scapy and Linux.

tshark knows neither MRA, SIDR, LAP nor APR. Linux's table of CM fields knows them all.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapWriter, rdpcap

MESSAGES = "req mra rej rep rtu dreq drep sidr_req sidr_rep lap apr".split()
FIRST_ATTRIBUTE = 0x10
MESSAGE_BITS = 232 * 8

PATH = """local_lid=locallid remote_lid=remotelid flow_label=flowlabel packet_rate=pktrate
    traffic_class=tfcclass hop_limit=hoplim sl=sl subnet_local=subnetlocal
    local_ack_timeout=localacktout""".split()
# Our header, tshark's, and the fields of both.
NAMES = [
    ("bth", "bth", "opcode=opcode solicited=se migrated=m pad_count=padcnt version=tver"),
    ("bth", "bth", "partition_key=p_key destination_qp=destqp ack_request=a psn=psn"),
    ("deth", "deth", "queue_key=q_key source_qp=srcqp"),
    ("reth", "reth", "address=va key=r_key length=dmalen"),
    ("aeth", "aeth", "kind=syndrome.opcode msn=msn"),
    ("atomic_eth", "atomiceth", "swap_or_add=swapdt compare=cmpdt"),
    ("atomic_ack_eth", "atomicacketh", "original=origremdt"),
    ("mad", "mad", "class=mgmtclass method=method transaction_id=transactionid"),
    ("req", "cm", "local_comm_id=req"),
    ("req", "cm.req", "local_ca_guid=localcaguid local_q_key=localqkey local_qpn=localqpn"),
    ("req", "cm.req", "responder_resources=responderres local_eecn=localeecn srq=srq"),
    ("req", "cm.req", "initiator_depth=initdepth remote_eecn=remoteeecn starting_psn=startpsn"),
    ("req", "cm.req", "remote_cm_response_timeout=remoteresptout retry_count=retrcount"),
    ("req", "cm.req", "transport_service_type=transpsvctype end_to_end_flow_control=e2eflowctrl"),
    ("req", "cm.req", "local_cm_response_timeout=localresptout partition_key=pkey"),
    ("req", "cm.req", "path_mtu=pppmtu rdc_exists=rdcexist rnr_retry_count=rnrretrcount"),
    ("req", "cm.req", "max_cm_retries=maxcmretr extended_transport_type=ext_transport"),
    ("req", "cm.req", " ".join("primary_" + pair.replace("=", "=prim_") for pair in PATH)),
    ("req", "cm.req", " ".join("alternate_" + pair.replace("=", "=alt_") for pair in PATH)),
    ("rep", "cm", "local_comm_id=rep"),
    ("rep", "cm.rep", "remote_comm_id=remotecommid local_q_key=localqkey local_qpn=localqpn"),
    ("rep", "cm.rep", "local_eecn=localeecn starting_psn=startpsn responder_resources=respres"),
    ("rep", "cm.rep", "initiator_depth=initdepth target_ack_delay=tgtackdelay srq=srq"),
    ("rep", "cm.rep", "failover_accepted=failoveracc end_to_end_flow_control=e2eflowctrl"),
    ("rep", "cm.rep", "rnr_retry_count=rnrretrcount local_ca_guid=localcaguid"),
    ("rej", "cm.rej", "message_rejected=msgrej reject_info_length=rejinfolen reason=reason"),
    ("dreq", "cm.req", "remote_qpn=remoteqpneecn"),
    *(
        (ours, theirs, "local_comm_id=localcommid remote_comm_id=remotecommid")
        for ours, theirs in [
            ("rej", "cm.rej"),
            ("rtu", "cm.rtu"),
            ("dreq", "cm.dreq"),
            ("drep", "cm.drsp"),
        ]
    ),
]
TSHARK_NAME = {
    f"{ours}.{pair.split('=')[0]}": f"infiniband.{theirs}.{pair.split('=')[1]}"
    for ours, theirs, pairs in NAMES
    for pair in pairs.split()
}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def decode(wasmnic: Path, capture: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in output(wasmnic, "decode", "--json", capture).splitlines()]


def number(value: int | str) -> int:
    text = str(value).replace("True", "1").replace("False", "0")
    return int(text, 16 if text.startswith("0x") else 10)


@cache
def tshark_version() -> list[int]:
    return [int(it) for it in re.findall(r"\d+", output("tshark", "--version"))[:2]]


def agrees(name: str, ours: int, theirs: int) -> bool:
    """Allows for two faults of tshark's. Linux's table has both fields as we do."""
    if name.endswith("flow_label"):
        # It applies a mask of four bytes to three, which loses the last eight bits.
        return theirs in (ours, ours >> 8)
    # 4.0 takes the packet rate from the flow label's first byte.
    return theirs == ours or (name.endswith("packet_rate") and tshark_version() < [4, 4])


def compare_with_tshark(wasmnic: Path, capture: Path) -> tuple[set[str], list[str]]:
    """Returns the fields that were compared, and the differences."""
    fields = [f"-e{name}" for name in TSHARK_NAME.values()]
    lines = output("tshark", "-r", capture, "-Tfields", "-Eoccurrence=f", *fields).splitlines()
    seen, differences = set(), []
    for ours, line in zip(decode(wasmnic, capture), lines, strict=True):
        for name, theirs in zip(TSHARK_NAME, line.split("\t"), strict=True):
            if name in ours:
                seen.add(name)
                if not theirs or not agrees(name, number(ours[name]), number(theirs)):
                    differences.append(f"{name} is {ours[name]}, and to tshark {theirs!r}")
    return seen, sorted(set(differences))


def write_messages(path: Path, messages: list[tuple[str, int]]) -> None:
    """Each is a kind, and all its bits as one number."""
    mad = bytes.fromhex("80010000 00000001 01070203") + bytes(20 + MESSAGE_BITS // 8)
    model = Ether(dst="02:00:00:00:00:01", src="02:00:00:00:00:02")
    model /= IP(src="10.0.0.1", dst="10.0.0.2") / UDP(sport=0xC000, dport=4791)
    model /= BTH(opcode=0x64, dqpn=1) / mad
    frame = bytearray(bytes(model))
    start = len(frame) - 4 - MESSAGE_BITS // 8
    with RawPcapWriter(str(path), linktype=1) as writer:
        for kind, bits in messages:
            frame[start - 7] = FIRST_ATTRIBUTE + MESSAGES.index(kind)
            frame[start:-4] = bits.to_bytes(MESSAGE_BITS // 8)
            writer.write(bytes(frame))


def find_masks(wasmnic: Path, scratch: Path) -> dict[str, int]:
    """Learns which bits each of our fields has, by setting one bit at a time."""
    messages = [(kind, 1 << bit) for kind in MESSAGES for bit in range(MESSAGE_BITS)]
    write_messages(scratch, messages)
    masks: dict[str, int] = defaultdict(int)
    for (kind, bit), fields in zip(messages, decode(wasmnic, scratch), strict=True):
        for name, value in fields.items():
            if name.startswith(kind + ".") and value not in (0, "0x0", "", "::"):
                masks[name] |= bit
    return masks


def masks_in_linux(headers: Path) -> set[tuple[str, int]]:
    table = (headers / "include/rdma/ibta_vol1_c12.h").read_text().replace("\\\n", " ")
    masks = set()
    for form, kind, places in re.findall(r"CM_FIELD(\w+)\(\s*struct cm_(\w+)_msg,([^)]*)\)", table):
        numbers = [int(it) for it in re.findall(r"(?<!\w)\d+", places)]
        byte, width = numbers[0], 64 if form == "64_LOC" else numbers[-1]
        end = byte * 8 + (numbers[1] if form == "_BLOC" else 0) + width
        masks.add((kind, ((1 << width) - 1) << MESSAGE_BITS - end))
    return masks


def wrong_icrcs(capture: Path) -> list[str]:
    # Without Ethernet's padding, which scapy would take into the ICRC.
    frames = [it for it in rdpcap(str(capture)) if BTH in it and IP in it]
    packets = [IP(bytes(it[IP])[: it[IP].len]) for it in frames]
    wrong = [it for it in packets if it[BTH].compute_icrc(b"") != bytes(it)[-4:]]
    print(f"scapy checked {len(packets)} ICRCs")
    return [f"wrong ICRC: {it.summary()}" for it in wrong] if packets else ["no RoCE packets"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("wasmnic", "capture", "kernel_headers"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()

    seen, problems = compare_with_tshark(arguments.wasmnic, arguments.capture)
    problems += wrong_icrcs(arguments.capture)
    with tempfile.NamedTemporaryFile() as file:
        scratch = Path(file.name)
        masks = {
            (name, name.split(".")[0]): it
            for name, it in find_masks(arguments.wasmnic, scratch).items()
        }
        write_messages(scratch, [(kind, mask) for (_, kind), mask in masks.items()])
        made_up, differences = compare_with_tshark(arguments.wasmnic, scratch)
    known = masks_in_linux(arguments.kernel_headers)
    problems += [
        f"Linux lacks {name}" for (name, kind), mask in masks.items() if (kind, mask) not in known
    ]
    problems += differences + [f"{name} never came" for name in TSHARK_NAME.keys() - seen - made_up]
    print(
        "\n".join(problems)
        or f"ok decoders: {len(TSHARK_NAME)} fields by tshark, {len(masks)} by Linux"
    )
    raise SystemExit(bool(problems))


if __name__ == "__main__":
    main()

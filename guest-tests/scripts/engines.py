#!/usr/bin/python3
"""Signatures, encryption and rates, between two queue pairs of one mlx5 NIC."""

import argparse
import json
import random
import struct
import subprocess
import time
import zlib
from pathlib import Path
from typing import Any

from pyverbs import enums
from pyverbs.providers.mlx5 import mlx5_enums as dv
from pyverbs.providers.mlx5 import mlx5dv_crypto as crypto
from pyverbs.providers.mlx5 import mlx5dv_mkey as mkey
from pyverbs.providers.mlx5.mlx5dv import Mlx5DVQPInitAttr, Mlx5QP, Wqe
from pyverbs.providers.mlx5.mlx5dv_sched import Mlx5dvSchedAttr, Mlx5dvSchedLeaf, Mlx5dvSchedNode
from pyverbs.qp import QPCap, QPInitAttrEx
from pyverbs.wr import SGE, SendWR
from rdma_device import ACCESS, Device, expect

BLOCK = 512
BLOCKS = 20
# Where the three copies of a test's data lie in the buffer.
PLAIN, WIRE, BACK = 0, 1 << 20, 2 << 20


def connected(device: Device, flags: int = dv.MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE) -> Any:
    """Returns one end. The device keeps the other."""
    attributes = QPInitAttrEx(
        cap=QPCap(64, 1, 1, 1, 512),
        pd=device.pd,
        scq=device.cq,
        rcq=device.cq,
        qp_type=enums.IBV_QPT_RC,
        send_ops_flags=enums.IBV_QP_EX_WITH_SEND,
        comp_mask=enums.IBV_QP_INIT_ATTR_PD | enums.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
    )
    own = Mlx5DVQPInitAttr(
        comp_mask=dv.MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS
        | dv.MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
        create_flags=flags,
        send_ops_flags=dv.MLX5DV_QP_EX_WITH_MKEY_CONFIGURE | dv.MLX5DV_QP_EX_WITH_RAW_WQE,
    )
    here, there = (Mlx5QP(device.context, attributes, own) for _ in range(2))
    device.connect(here, device.address(there))
    device.connect(there, device.address(here))
    device.kept.append(there)
    return here


def post(device: Device, queue_pair: Any, opcode: int, local: Any) -> None:
    request = SendWR(queue_pair.qp_num, opcode, 1, sg=[local], send_flags=enums.IBV_SEND_SIGNALED)
    request.set_wr_rdma(device.region.rkey, device.base + WIRE)
    queue_pair.post_send(request)


def move(device: Device, queue_pair: Any, opcode: int, key: Any, size: int) -> None:
    """Between a key and the buffer's part for the wire."""
    post(device, queue_pair, opcode, SGE(0, size, key.lkey))
    device.completion()


def key_over(device: Device, queue_pair: Any, offset: int, size: int, setter: str, how: Any) -> Any:
    is_signed = setter == "wr_set_mkey_sig_block"
    kind = (
        dv.MLX5DV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE
        if is_signed
        else dv.MLX5DV_MKEY_INIT_ATTR_FLAGS_CRYPTO
    )
    key = mkey.Mlx5Mkey(device.pd, dv.MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT | kind, 2)
    queue_pair.wr_start()
    queue_pair.wr_flags = enums.IBV_SEND_SIGNALED | enums.IBV_SEND_INLINE
    queue_pair.wr_mkey_configure(key, 3, mkey.Mlx5MkeyConfAttr())
    queue_pair.wr_set_mkey_access_flags(ACCESS & ~enums.IBV_ACCESS_REMOTE_ATOMIC)
    queue_pair.wr_set_mkey_layout_list(device.segments(offset, size))
    getattr(queue_pair, setter)(how)
    queue_pair.wr_complete()
    device.completion()
    return key


def there_and_back(
    device: Device, plain: bytes, wire: bytes, setter: str, how: Any
) -> tuple[Any, Any]:
    """Returns the queue pair, and the key that has received."""
    queue_pair = connected(device)
    device.memory[PLAIN : PLAIN + len(plain)] = plain
    source, target = (
        key_over(device, queue_pair, at, len(plain), setter, how) for at in (PLAIN, BACK)
    )
    move(device, queue_pair, enums.IBV_WR_RDMA_WRITE, source, len(wire))
    expect(
        "whether the wire's bytes are right", device.memory[WIRE : WIRE + len(wire)] == wire, True
    )
    move(device, queue_pair, enums.IBV_WR_RDMA_READ, target, len(wire))
    expect("whether they came back", device.memory[BACK : BACK + len(plain)] == plain, True)
    return queue_pair, target


def t10_signature(index: int, block: bytes) -> bytes:
    crc = 0
    for byte in block:
        crc ^= byte << 8
        for _ in range(8):
            crc = (crc << 1) ^ (0x18BB7 if crc & 0x8000 else 0)
    return struct.pack("!HHI", crc, 0xABCD, 70 + index)


def crc_signature(index: int, block: bytes) -> bytes:
    return struct.pack("<I", zlib.crc32(block))


def signatures(device: Device) -> None:
    dif = mkey.Mlx5SigT10Dif(
        dv.MLX5DV_SIG_T10DIF_CRC, 0, 0xABCD, 70, dv.MLX5DV_SIG_T10DIF_FLAG_REF_REMAP
    )
    crc = mkey.Mlx5SigCrc(dv.MLX5DV_SIG_CRC_TYPE_CRC32, 0xFFFFFFFF)
    for domain, sign in [
        (
            {"sig_type": dv.MLX5DV_SIG_TYPE_T10DIF, "dif": dif},
            t10_signature,
        ),
        (
            {"sig_type": dv.MLX5DV_SIG_TYPE_CRC, "crc": crc},
            crc_signature,
        ),
    ]:
        blocks = [random.randbytes(BLOCK) for _ in range(BLOCKS)]
        wire = b"".join(block + sign(index, block) for index, block in enumerate(blocks))
        side = mkey.Mlx5SigBlockDomain(block_size=dv.MLX5DV_BLOCK_SIZE_512, **domain)
        how = mkey.Mlx5SigBlockAttr(wire=side, check_mask=0xFF)
        queue_pair, key = there_and_back(
            device, b"".join(blocks), wire, "wr_set_mkey_sig_block", how
        )
        expect("the key's error", key.mkey_check().err_type, dv.MLX5DV_MKEY_NO_ERR)

        spoilt = 7 * len(wire) // BLOCKS
        device.memory[WIRE + spoilt + 100] ^= 1
        move(device, queue_pair, enums.IBV_WR_RDMA_READ, key, len(wire))
        error = key.mkey_check()
        expect("the key's error", error.err_type, dv.MLX5DV_MKEY_SIG_BLOCK_BAD_GUARD)
        expect("its offset", error.sig_err.offset, spoilt)


def cipher(device: Device) -> None:
    known = json.loads(Path("/lab/mlx5-secrets.json").read_text())[0]
    secret = crypto.Mlx5DEKInitAttr(
        device.pd,
        dv.MLX5DV_CRYPTO_KEY_SIZE_128,
        key=struct.pack("8I", *known["plaintext_key"]),
        comp_mask=dv.MLX5DV_DEK_INIT_ATTR_CRYPTO_LOGIN,
    )
    dek = crypto.Mlx5DEK(device.context, secret)
    # From the second unit's tweak on.
    tweak, wire = (
        (1).to_bytes(16, "little"),
        struct.pack("!64Q", *known["encrypted_data_for_1024_c"][64:]),
    )
    how = crypto.Mlx5CryptoAttr(
        dv.MLX5DV_CRYPTO_STANDARD_AES_XTS,
        True,
        data_unit_size=dv.MLX5DV_BLOCK_SIZE_512,
        initial_tweak=tweak,
        dek=dek,
    )
    there_and_back(device, b"c" * BLOCK, wire, "wr_set_mkey_crypto", how)


def control(*words: str) -> str:
    return subprocess.run(
        ["wasmnic", "ctl", *words], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def source_port(device: Device) -> None:
    queue_pair = connected(device)
    Mlx5QP.modify_udp_sport(queue_pair, 54321)
    control("start-trace", "source-port.txt", "opcode=rc-write-only")
    post(device, queue_pair, enums.IBV_WR_RDMA_WRITE, device.segment(PLAIN, 8))
    device.completion()
    control("stop-trace")


def any_order(device: Device) -> None:
    queue_pair = connected(device, dv.MLX5DV_QP_CREATE_OOO_DP)
    data = device.memory[PLAIN:WIRE] = random.randbytes(WIRE - PLAIN)
    post(device, queue_pair, enums.IBV_WR_RDMA_WRITE, device.segment(PLAIN, len(data)))
    device.completion()
    expect("whether the bytes are right", device.memory[WIRE : WIRE + len(data)] == data, True)


def masked_atomics(device: Device) -> None:
    """Verbs has no call for them. The word lies between two others, which must not change."""
    queue_pair = connected(device)
    compare_swap, fetch_add, result = 0x14, 0x15, BACK
    for word, modifier, result_order in (("I", 8, ">"), ("Q", 9, "<")):
        size = struct.calcsize(word)
        for opcode, operands, after in [
            (fetch_add, (0x0101, 0x80), 0x1100),
            (compare_swap, (0xABCD, 0xFF0F, 0x0FF0, 0x000F), 0x1BCF),
            (compare_swap, (0xABCD, 0xFF0F, 0x0FF0, 0x00FF), 0x10FF),
        ]:
            struct.pack_into(f"<3{word}", device.memory, WIRE, 7, 0x10FF, 9)
            body = struct.pack("!QI4x", device.base + WIRE + size, device.region.rkey)
            body += struct.pack(f"!{len(operands)}{word}", *operands).ljust(16, b"\0")
            body += struct.pack("!IIQ", size, device.region.lkey, device.base + result)
            kind, length = modifier << 24 | opcode, queue_pair.qp_num << 8 | 1 + len(body) // 16
            control = struct.pack("!II3xB4x", kind, length, dv.MLX5_WQE_CTRL_CQ_UPDATE)
            queue_pair.wr_start()
            queue_pair.wr_raw_wqe(Wqe([control + body]))
            queue_pair.wr_complete()
            device.completion()
            expect("the words", struct.unpack_from(f"<3{word}", device.memory, WIRE), (7, after, 9))
            expect(
                "the result",
                struct.unpack_from(result_order + word, device.memory, result),
                (0x10FF,),
            )


def rates(device: Device) -> None:
    """Two leaves with shares of 1 and 3, under a limit. All writes are posted before any counts."""
    megabits, size, writes = 100, 1 << 20, 32
    root = Mlx5dvSchedNode(device.context, Mlx5dvSchedAttr())
    limit = Mlx5dvSchedAttr(
        root, max_avg_bw=megabits, flags=dv.MLX5DV_SCHED_ELEM_ATTR_FLAGS_MAX_AVG_BW
    )
    node = Mlx5dvSchedNode(device.context, limit)
    queue_pairs = [connected(device) for _ in range(2)]
    for queue_pair, share in zip(queue_pairs, (1, 3), strict=True):
        weight = Mlx5dvSchedAttr(
            node, bw_share=share, flags=dv.MLX5DV_SCHED_ELEM_ATTR_FLAGS_BW_SHARE
        )
        device.kept.append(Mlx5dvSchedLeaf(device.context, weight))
        Mlx5QP.modify_qp_sched_elem(queue_pair, req_sched_leaf=device.kept[-1])
    start = time.monotonic()
    for queue_pair in queue_pairs * (writes - 1):
        post(device, queue_pair, enums.IBV_WR_RDMA_WRITE, device.segment(PLAIN, size))
    done = [device.completion().qp_num for _ in range(writes)]
    rate = writes * size * 8 / (time.monotonic() - start) / 1e6
    print(f"{rate:.1f} Mb/s under a limit of {megabits}")
    expect(f"whether {rate} Mb/s is within the limit", rate < 1.05 * megabits, True)
    expect(
        "whether the shares held", abs(done.count(queue_pairs[0].qp_num) - writes / 4) <= 1, True
    )


def main() -> None:
    cases = {
        case.__name__: case
        for case in (signatures, cipher, source_port, any_order, masked_atomics, rates)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gid-index", type=int, required=True)
    parser.add_argument("cases", nargs="+", choices=cases)
    arguments = parser.parse_args()
    random.seed(1)
    device = Device(arguments.gid_index)
    for name in arguments.cases:
        cases[name](device)


if __name__ == "__main__":
    main()

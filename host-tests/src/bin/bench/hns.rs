//! Bulk transfers between two hns NICs without a VM, beside the same between two mlx5 NICs.

use mlx5_driver::Network;
use mlx5_driver::hns::layout::{cqe, qpc};
use mlx5_driver::hns::{Congestion, Hns, HnsQp};

use crate::row::Row;
use crate::sample::{LARGE, LARGE_IN_FLIGHT, median_pairs, rate};
use crate::without_vm::{Bench, Operation};

const WRITE: u8 = 3;
const READ: u8 = 5;

/// Each algorithm has the window selection that Linux gives it.
pub fn rows() -> Vec<Row> {
    let dcqcn = Congestion::default();
    let ldcp = Congestion { is_window: true, is_unlimited: true, ..dcqcn };
    let all = [
        (dcqcn, ["No VM: 1 MiB writes on hns, DCQCN", "No VM: 1 MiB reads on hns, DCQCN"]),
        (ldcp, ["No VM: 1 MiB writes on hns, LDCP", "No VM: 1 MiB reads on hns, LDCP"]),
    ];
    all.into_iter().flat_map(|(congestion, names)| writes_and_reads(congestion, names)).collect()
}

fn writes_and_reads(congestion: Congestion, names: [&'static str; 2]) -> [Row; 2] {
    let (network, mut mlx5) = (Network::new(), Bench::new());
    let [here, there] = &[1, 2].map(|host| Hns::add(&network, Hns::spec(host)));
    let [mut qp, _] = [(here, there), (there, here)].map(|(hns, peer)| {
        hns.ram.write(hns.region, &vec![7; LARGE]);
        let mut qp = HnsQp::new(hns, 8);
        // As Linux has it: an AckReq each 16 KiB under LDCP, and otherwise each 32 KiB.
        qpc::ACK_REQ_FREQ.set(&mut qp.context, if congestion.is_window { 2 } else { 3 });
        assert!(qp.connect(hns, peer, congestion));
        qp
    });
    let mut messages = |opcode| {
        let entry = HnsQp::entry(opcode, here, there, LARGE as u32);
        rate(|| {
            (0..LARGE_IN_FLIGHT).for_each(|_| qp.send(here, &entry));
            (0..LARGE_IN_FLIGHT).for_each(|_| assert_eq!(cqe::STATUS.get(&here.wait()), 0));
            LARGE_IN_FLIGHT
        })
    };
    let [writes, reads] = median_pairs(|| {
        let mut on_mlx5 = |operation| mlx5.messages(operation, LARGE, LARGE_IN_FLIGHT);
        [(messages(WRITE), on_mlx5(Operation::Write)), (messages(READ), on_mlx5(Operation::Read))]
    });
    [Row::beside_mlx5(names[0], writes), Row::beside_mlx5(names[1], reads)]
}

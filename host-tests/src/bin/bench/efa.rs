//! Bulk transfers between two efa NICs without a VM, beside the same between two mlx5 NICs.

use mlx5_driver::Network;
use mlx5_driver::efa::layout::{qp_type, work_status};
use mlx5_driver::efa::{Buffer, Efa, Endpoint, Work};

use crate::row::Row;
use crate::sample::{LARGE, LARGE_IN_FLIGHT, median_pairs, rate};
use crate::without_vm::{Bench, Operation};

pub fn rows() -> Vec<Row> {
    let (network, mut mlx5) = (Network::new(), Bench::new());
    let [mut here, there] =
        [0, 1].map(|at| Endpoint::new(&Efa::add(&network, Efa::spec(at)), qp_type::SRD));
    [&here, &there].iter().for_each(|end| end.write(0, &vec![7; LARGE]));
    let (peer, _) = (here.meet(&there), there.meet(&here));
    let mut messages = |work: fn(Buffer, Buffer) -> Work| {
        let work = work(here.buffer(0, LARGE), there.buffer(0, LARGE)).to(peer);
        rate(|| {
            (0..LARGE_IN_FLIGHT).for_each(|_| here.post(work));
            (0..LARGE_IN_FLIGHT).for_each(|_| assert_eq!(here.wait().status(), work_status::OK));
            LARGE_IN_FLIGHT
        })
    };
    let [writes, reads] = median_pairs(|| {
        let mut on_mlx5 = |operation| mlx5.messages(operation, LARGE, LARGE_IN_FLIGHT);
        [
            (messages(Work::write), on_mlx5(Operation::Write)),
            (messages(Work::read), on_mlx5(Operation::Read)),
        ]
    });
    vec![
        Row::beside_mlx5("No VM: 1 MiB writes on efa", writes),
        Row::beside_mlx5("No VM: 1 MiB reads on efa", reads),
    ]
}

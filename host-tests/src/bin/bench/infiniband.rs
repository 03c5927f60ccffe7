//! Bulk transfers on InfiniBand without a VM, beside the same over RoCE.

use mlx5_driver::Network;

use crate::row::{Row, Target};
use crate::sample::{LARGE, LARGE_IN_FLIGHT, gbps, median_pairs};
use crate::without_vm::{Bench, Operation};

pub fn rows() -> Vec<Row> {
    let mut both = [Bench::between(Network::new().add_subnet()), Bench::new()];
    let row = |(name, operation)| {
        let sample =
            |bench: &mut Bench| gbps(bench.messages(operation, LARGE, LARGE_IN_FLIGHT), LARGE);
        let [(value, roce)] = median_pairs(|| [both.each_mut().map(sample).into()]);
        Row {
            name,
            unit: "Gb/s",
            value,
            reference: ("over RoCE", roce),
            target: Target::AtLeast(0.9),
        }
    };
    let rows = [
        ("No VM: 1 MiB writes on InfiniBand", Operation::Write),
        ("No VM: 1 MiB reads on InfiniBand", Operation::Read),
    ];
    rows.map(row).into()
}

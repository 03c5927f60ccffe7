//! Rate limits, in virtual time.

use std::time::Duration;

use mlx5_driver::layout::{modify_qp_in, qp_optpar, qpc, set_pp_rate_limit_in};
use mlx5_driver::{Endpoint, Link, Network, Work, opcode};

#[test]
fn a_paced_queue_pair_keeps_to_its_rate() {
    const SIZE: usize = 4 << 20;
    for kilobits in [2_000, 100_000, 10_000_000] {
        let network = Network::new();
        let [left, right] = [0, 1].map(|index| network.add_nic(index));
        let (mut here, there) = Endpoint::pair(&left, &right, Link::default());
        let mut rate = [0; set_pp_rate_limit_in::SIZE];
        set_pp_rate_limit_in::RATE_LIMIT_INDEX.set(&mut rate, 1);
        set_pp_rate_limit_in::RATE_LIMIT.set(&mut rate, kilobits);
        left.command(opcode::SET_PP_RATE_LIMIT, &rate);
        let mut change = here.qp.modification(&right, there.qp.number, Link::default());
        qp_optpar::PP_INDEX.set(modify_qp_in::OPT_PARAM_MASK.of_mut(&mut change), true);
        qpc::PACKET_PACING_RATE_LIMIT_INDEX.set(modify_qp_in::QPC.of_mut(&mut change), 1);
        left.command(opcode::RTS2RTS_QP, &change);

        let (start, writes) = (network.now(), 4);
        for _ in 0..writes {
            here.qp.send(Work::write(here.region.piece(0, SIZE), there.region.piece(0, SIZE)));
            let done = network.run_until(Duration::from_secs(60), || here.cq.poll());
            assert_eq!(done.map(|it| it.syndrome), Some(0));
        }
        let bits = (writes * SIZE * 8) as f64;
        let share = bits / (network.now() - start).as_secs_f64() / (f64::from(kilobits) * 1e3);
        assert!((0.95..1.05).contains(&share), "{share} of {kilobits} kb/s");
    }
}

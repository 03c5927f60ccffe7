//! What a NIC has counted.

use mlx5_layout::{
    query_q_counter_in, query_q_counter_out, query_vport_counter_out, traffic_counter,
};

use crate::driver::Driver;
use crate::opcode::{QUERY_Q_COUNTER, QUERY_VPORT_COUNTER};

impl Driver {
    /// A `query_q_counter_out`, for the set that all of this driver's queue pairs count in.
    pub fn counters(&self) -> Vec<u8> {
        let mut input = [0; query_q_counter_in::SIZE];
        query_q_counter_in::COUNTER_SET_ID.set(&mut input, self.0.counter_set.get());
        self.try_command(QUERY_Q_COUNTER, &input, query_q_counter_out::SIZE).unwrap()
    }

    /// One of those that `wasmnic ctl counters` shows.
    #[track_caller]
    pub fn counter(&self, name: &str) -> u64 {
        self.network().engine().counters(self.nic()).number(name).unwrap()
    }

    pub fn receive_errors(&self) -> u64 {
        let output = self.about(QUERY_VPORT_COUNTER, 0, query_vport_counter_out::SIZE).unwrap();
        traffic_counter::PACKETS.get(query_vport_counter_out::RECEIVED_ERRORS.of(&output))
    }
}

//! The counters that a set of queues shares.

use firmware::table::Table;
use mlx5_layout::query_q_counter_out;
use wasmnic_plugin::types::Status;

use crate::base::number::CounterSetId;

pub type CounterSets = Table<CounterSetId, ErrorCounts>;

/// The part of a counter set that the device counts itself, as it reports failures.
#[derive(Default)]
pub struct ErrorCounts {
    requests: u32,
    requests_flushed: u32,
    remote_invalid_requests: u32,
    remote_access_errors: u32,
    retries_exceeded: u32,
    rnr_retries_exceeded: u32,
    receives: u32,
    receives_flushed: u32,
    receives_too_short: u32,
    accesses_refused: u32,
}

fn count(counter: &mut u32) {
    *counter = counter.wrapping_add(1);
}

impl ErrorCounts {
    pub fn request_failed(&mut self, status: Status) {
        count(&mut self.requests);
        match status {
            Status::Flushed => count(&mut self.requests_flushed),
            Status::RemoteInvalidRequest => count(&mut self.remote_invalid_requests),
            Status::RemoteAccess => count(&mut self.remote_access_errors),
            Status::RetriesExceeded => count(&mut self.retries_exceeded),
            Status::RnrRetriesExceeded => count(&mut self.rnr_retries_exceeded),
            _ => {}
        }
    }

    pub fn receive_failed(&mut self, status: Status) {
        count(&mut self.receives);
        match status {
            Status::Flushed => count(&mut self.receives_flushed),
            Status::LocalLength => count(&mut self.receives_too_short),
            Status::LocalAccess => self.access_refused(),
            _ => {}
        }
    }

    pub fn access_refused(&mut self) {
        count(&mut self.accesses_refused);
    }

    /// Fills in its part of the answer to QUERY_Q_COUNTER.
    pub fn describe(&self, output: &mut [u8]) {
        use query_q_counter_out::*;
        REQ_CQE_ERROR.set(output, self.requests);
        REQ_CQE_FLUSH_ERROR.set(output, self.requests_flushed);
        REQ_REMOTE_INVALID_REQUEST.set(output, self.remote_invalid_requests);
        REQ_REMOTE_ACCESS_ERRORS.set(output, self.remote_access_errors);
        REQ_TRANSPORT_RETRIES_EXCEEDED.set(output, self.retries_exceeded);
        REQ_RNR_RETRIES_EXCEEDED.set(output, self.rnr_retries_exceeded);
        RESP_CQE_ERROR.set(output, self.receives);
        RESP_CQE_FLUSH_ERROR.set(output, self.receives_flushed);
        RESP_LOCAL_LENGTH_ERROR.set(output, self.receives_too_short);
        RESP_REMOTE_ACCESS_ERRORS.set(output, self.accesses_refused);
    }
}

//! The `sharing` interface.

use wasmtime::Result;

use super::sandbox::Sandbox;
use crate::base::ids::Qpn;
use crate::wit::sharing;

impl sharing::Host for Sandbox {
    /// The queue pair may be gone since the event that opened it.
    fn state_of(&mut self, qp: u32) -> Result<Option<u32>> {
        Ok(self.hardware.qp(Qpn(qp)).and_then(|qp| qp.settings().congestion.shared_state))
    }
}

//! A small efa driver, which works the real plugins.
//!
//! May import: `function`, `network`, `ram`.

mod admin;
mod endpoint;
mod work;

pub use admin::{Efa, Entry};
pub use efa_layout as layout;
pub use endpoint::{BUFFER_SIZE, Completion, Endpoint, QUEUE_KEY, create_cq, create_qp};
pub use work::{Buffer, Peer, Work};

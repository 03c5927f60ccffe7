//! Lets one client at a time at a NIC, and tells any other why not.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use log::warn;
use wasmnic::LogLimit;

use super::incoming::Incoming;
use super::message::Message;
use crate::config::Name;

/// Keeps the thread from spinning while the process is out of descriptors.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_secs(1);
/// A QEMU that was just killed closes its socket last.
const TIME_TO_LEAVE: Duration = Duration::from_secs(1);
const LOOK_AGAIN: Duration = Duration::from_millis(5);
const TIME_TO_GREET: Duration = Duration::from_secs(1);

struct Visit {
    client: Arc<UnixStream>,
    thread: JoinHandle<()>,
}

/// Calls `serve` on a new thread for each client, once the one before has returned.
pub fn keep(name: &Name, listener: &UnixListener, serve: Arc<dyn Fn(&UnixStream) + Send + Sync>) {
    let (mut current, mut log_limit) = (None::<Visit>, LogLimit::default());
    for client in listener.incoming() {
        let admitted = client.and_then(|client| {
            if current.as_ref().is_some_and(|visit| !visit.ends_soon()) {
                if log_limit.allow() {
                    warn!("{name}: turned a second QEMU away, because this NIC is in use");
                }
                _ = turn_away(&client);
                return Ok(());
            }
            _ = current.take().map(|visit| visit.thread.join());
            let (client, serve) = (Arc::new(client), serve.clone());
            let served = client.clone();
            let thread = thread::Builder::new().name(name.to_string()).spawn(move || {
                serve(&served);
                _ = served.shutdown(Shutdown::Both);
                release_free_memory();
            })?;
            current = Some(Visit { client, thread });
            Ok(())
        });
        if let Err(error) = admitted {
            warn!("{name}: cannot accept a connection: {error}");
            thread::sleep(PAUSE_AFTER_FAILED_ACCEPT);
        }
    }
}

/// glibc keeps what a thread has freed in that thread's arena. The next client's thread gets another,
/// so each arena in turn would grow to hold a NIC's frames.
fn release_free_memory() {
    // SAFETY: It takes no pointer, and locks the arenas itself.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
}

impl Visit {
    fn ends_soon(&self) -> bool {
        let start = Instant::now();
        // Even an empty write fails once either side has hung up.
        while (&*self.client).write(&[]).is_ok() {
            if start.elapsed() > TIME_TO_LEAVE {
                return false;
            }
            thread::sleep(LOOK_AGAIN);
        }
        true
    }
}

fn turn_away(mut client: &UnixStream) -> io::Result<()> {
    client.set_read_timeout(Some(TIME_TO_GREET))?;
    let mut greeting = Message::default();
    greeting.receive(&mut Incoming::new(client), || false)?;
    greeting.turn_into_refusal(libc::EBUSY);
    client.write_all(&greeting.bytes)
}

//! What the lab has a guest do. `guest/agent` asks for each order, on a channel of its own.

use std::collections::VecDeque;

use anyhow::Result;

use crate::channel::{Channel, Reply};

pub enum Order {
    /// With the commands of the job.
    StartJob(String),
    /// Ends every process but the lab's own.
    StopJob,
    RunErrand {
        number: u32,
        command: Vec<u8>,
    },
}

pub struct Orders {
    channel: Channel,
    queue: VecDeque<Order>,
    /// The id of the request that waits for one.
    asker: Option<Vec<u8>>,
}

impl Orders {
    pub fn new(channel: Channel) -> Self {
        Self { channel, queue: VecDeque::new(), asker: None }
    }

    pub fn give(&mut self, order: Order) {
        self.queue.push_back(order);
    }

    /// If the guest waits for an order, it gets the next that was given, or else `other`'s.
    pub fn deliver(&mut self, other: impl FnOnce() -> Option<Order>) -> Result<()> {
        if let Some(request) = self.channel.next_request()? {
            self.asker = Some(request.id);
        }
        if let Some(id) = &self.asker
            && let Some(order) = self.queue.pop_front().or_else(other)
        {
            let out = match order {
                Order::StartJob(commands) => format!("start_job {commands}").into(),
                Order::StopJob => "stop_job ".into(),
                Order::RunErrand { number, command } => {
                    [format!("run_errand {number} ").into(), command].concat()
                }
            };
            self.channel.reply(id, Reply { out, ..Reply::default() })?;
            self.asker = None;
        }
        Ok(())
    }

    /// After a reboot they would mean nothing.
    pub fn forget(&mut self) {
        self.queue.clear();
        self.asker = None;
    }
}

//! The commands that guests run in each other, with `guest/bin/on`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::channel::Reply;
use crate::orders::Order;

/// As ssh has it.
pub const UNREACHABLE: u8 = 255;

/// One whose asker was killed stays open, so a guest could otherwise fill the host's memory.
const MAX_OPEN: usize = 512;

pub struct Errands {
    guests: u8,
    last_number: u32,
    open: BTreeMap<u32, Errand>,
}

struct Errand {
    guest: u8,
    /// Until it is handed to the guest.
    command: Option<Vec<u8>>,
    result: Option<Reply>,
}

impl Errands {
    pub fn new(guests: u8) -> Self {
        Self { guests, last_number: 0, open: BTreeMap::new() }
    }

    /// Returns its number. The guest is named by its index or its host name.
    pub fn open(&mut self, name: &str, command: &[u8]) -> Result<u32> {
        let guest = name.strip_prefix("guest").unwrap_or(name).parse().ok();
        let guest = guest.filter(|&guest| guest < self.guests);
        let guest = guest.with_context(|| format!("there is no guest `{name}`"))?;
        ensure!(self.open.len() < MAX_OPEN, "{MAX_OPEN} commands are unfinished");
        self.last_number += 1;
        let errand = Errand { guest, command: Some(command.into()), result: None };
        self.open.insert(self.last_number, errand);
        Ok(self.last_number)
    }

    pub fn next_order(&mut self, guest: u8) -> Option<Order> {
        let mut own = self.open.iter_mut().filter(|(_, errand)| errand.guest == guest);
        own.find_map(|(&number, errand)| {
            Some(Order::RunErrand { number, command: errand.command.take()? })
        })
    }

    /// The command's status goes before its output, since a reply's own may mean "ask again".
    pub fn finish(&mut self, number: u32, status: u8, out: &[u8], err: &[u8]) {
        if let Some(errand) = self.open.get_mut(&number) {
            let out = [format!("{status} ").as_bytes(), out].concat();
            errand.result = Some(Reply { status: 0, out, err: err.into() });
        }
    }

    pub fn fail_in_restarted(&mut self, guest: u8) {
        for errand in self.open.values_mut().filter(|errand| errand.guest == guest) {
            errand.command = None;
            let lost = || Reply::error(UNREACHABLE, format!("on: guest {guest} has restarted"));
            errand.result.get_or_insert_with(lost);
        }
    }

    pub fn take_result(&mut self, number: u32) -> Option<Reply> {
        let result = self.open.get_mut(&number)?.result.take()?;
        self.open.remove(&number);
        Some(result)
    }

    /// For when their askers are gone.
    pub fn forget(&mut self) {
        self.open.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::{Errands, UNREACHABLE};

    #[test]
    fn a_restart_fails_only_what_was_unfinished_in_that_guest() {
        let mut errands = Errands::new(2);
        let [done, lost, other] = ["1", "guest1", "0"].map(|it| errands.open(it, b"true").unwrap());
        assert!(errands.next_order(1).is_some());
        errands.finish(done, 3, b"text", b"");
        errands.fail_in_restarted(1);

        assert_eq!(errands.take_result(done).unwrap().out, b"3 text");
        assert_eq!(errands.take_result(lost).unwrap().status, UNREACHABLE);
        assert!(errands.take_result(other).is_none());
        assert!(errands.open("guest2", b"true").is_err());
    }
}

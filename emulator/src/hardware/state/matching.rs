//! A send's way into memory, if its receive queue has a list of tags.

use wasmnic_spec::tags::{self, rvh, tmh};

use super::hardware::Hardware;
use crate::base::ids::QueueId;
use crate::hardware::inbound::Run;
use crate::hardware::queues::{Incoming, Match, Stream};
use crate::memory::User;
use crate::wit::device::{Completion, Segment};
use crate::wit::keys::Access;
use crate::wit::placement::Fault;
use crate::wit::tags::{TagDone, TagEntry, TagStep};
use crate::wit::{Arrival, RemoteMemory, Trailer};

/// Those that a rendezvous adds to its queue pair.
const OWN_REQUESTS: usize = 2;

impl Hardware {
    #[inline]
    pub fn receive_send(&mut self, run: Run, offset: u32) -> Result<(), Fault> {
        match run.queue.filter(|_| self.tags.has_list(run.queue)) {
            Some(queue) => self.place_by_tag(run, queue, offset),
            None => self.place_send(run, offset),
        }
    }

    #[inline]
    pub fn end_message(&mut self, run: Run, arrival: Arrival) -> Result<(), Fault> {
        match self.tags.has_list(run.queue).then(|| self.tags.incoming.remove(&run.qp)).flatten() {
            Some(Incoming::Matched(found)) => self.deliver_match(run, found, arrival),
            other => return self.deliver_message(run, arrival, other.is_some()),
        }
        Ok(())
    }

    #[cold]
    fn place_by_tag(&mut self, run: Run, queue: QueueId, offset: u32) -> Result<(), Fault> {
        if offset == 0 && !self.tags.incoming.contains_key(&run.qp) {
            self.look_tag_up(run, queue)?;
        }
        let Some(&Incoming::Matched(found)) = self.tags.incoming.get(&run.qp) else {
            return self.place_send(run, offset);
        };
        let Some(skipped) = found.skipped else { return Ok(()) };
        let domain = self.receive_queues.settings(queue).map(|queue| queue.protection_domain);
        let user = User { protection_domain: domain, ..run.user(Access::empty()) };
        let (mut at, skipped) = (offset as usize, skipped as usize);
        let placed = self.runs.packets(run).try_for_each(|packet| {
            let (header, start) = (skipped.saturating_sub(at), at.saturating_sub(skipped));
            at += packet.length();
            packet.place(self.dma(), |dma, data| {
                dma.scatter(user, &[found.buffer], start, data.get(header..).unwrap_or_default())
            })
        });
        placed.map_err(|cause| match self.may_retry(run.qp, Stream::IncomingRequests, cause) {
            true => Fault::Absent,
            false if at > skipped + found.buffer.length as usize => Fault::Length,
            false => Fault::Protection,
        })
    }

    fn look_tag_up(&mut self, run: Run, queue: QueueId) -> Result<(), Fault> {
        let qp = self.qps.get(&run.qp).ok_or(Fault::InvalidRequest)?;
        let payload = self.runs.first(run).first_payload();
        let is_tagged =
            |it: &&[u8; _]| matches!(tmh::OPCODE.get(*it), tags::EAGER | tags::RENDEZVOUS);
        let Some(&header) = payload.first_chunk::<{ tmh::SIZE }>().filter(is_tagged) else {
            return Ok(());
        };
        if qp.send_queue().room() < OWN_REQUESTS {
            return Err(Fault::NoBuffer);
        }
        let Some(TagEntry { handle, key, address, length, .. }) =
            self.tags.take_match(queue, tmh::TAG.get(&header))
        else {
            self.take_receive_entry(run)?;
            self.tags.count_unexpected(queue, 1);
            self.tags.incoming.insert(run.qp, Incoming::Unexpected(queue));
            return Ok(());
        };
        let can_fetch = qp.settings().fetches_rendezvous
            && (tmh::SIZE + rvh::SIZE..=tags::RENDEZVOUS_BYTES).contains(&payload.len())
            && rvh::LENGTH.get(&payload[tmh::SIZE..]) <= length;
        let skipped = match tmh::OPCODE.get(&header) {
            tags::EAGER => Some(tmh::SIZE as u32),
            _ => (!can_fetch).then_some(0),
        };
        let header = u128::from_be_bytes(header);
        let done = TagDone {
            qp: qp.public_number().0,
            queue: queue.0,
            handle,
            step: TagStep::Matched,
            header: ((header >> u64::BITS) as u64, header as u64),
            length: 0,
            trailer: Trailer::None,
            solicited: false,
        };
        // The driver must hear of matches in their order, which may not be that of their ends.
        self.reports.complete(Completion::Tagged(done));
        let buffer = Segment { key: Some(key), address, length };
        self.tags.incoming.insert(run.qp, Incoming::Matched(Match { buffer, done, skipped }));
        Ok(())
    }

    #[cold]
    fn deliver_match(&mut self, run: Run, found: Match, arrival: Arrival) {
        let Arrival { length, trailer, solicited, .. } = arrival;
        let done = TagDone { trailer, solicited, ..found.done };
        let Some(skipped) = found.skipped else {
            return self.begin_rendezvous(run, found.buffer, done);
        };
        let step = match (self.reports.take_back_match(&done), skipped) {
            (_, 0) => TagStep::LeftToDriver,
            (true, _) => TagStep::MatchedAndFilled,
            (false, _) => TagStep::Filled,
        };
        let length = length.saturating_sub(skipped);
        self.reports.complete(Completion::Tagged(TagDone { step, length, ..done }));
    }

    fn begin_rendezvous(&mut self, run: Run, buffer: Segment, done: TagDone) {
        let mut finish = self.runs.first(run).first_payload().to_vec();
        finish.resize(finish.len().clamp(tmh::SIZE + rvh::SIZE, tags::RENDEZVOUS_BYTES), 0);
        tmh::OPCODE.set(&mut finish, tags::FINISHED);
        let request = &finish[tmh::SIZE..];
        let source =
            RemoteMemory { key: rvh::KEY.get(request), address: rvh::ADDRESS.get(request) };
        let length = rvh::LENGTH.get(request).min(buffer.length);
        let Some(qp) = self.qps.get_mut(&run.qp) else { return };
        let way = (source, Segment { length, ..buffer });
        qp.fetch_rendezvous(way, TagDone { length, ..done }, finish, &mut self.agenda);
        self.requests += OWN_REQUESTS;
    }
}

//! Moves received payload into guest memory, where the transport says and the keys allow.

use wasmnic_spec::roce::GRH_SIZE;

use super::hardware::Hardware;
use crate::base::ids::Key;
use crate::hardware::inbound::Run;
use crate::hardware::queues::{QueuePair, Request, Stream};
use crate::memory::{Denied, User};
use crate::wit::device::{Completion, MessageDone, Operation, Origin, Segment};
use crate::wit::keys::Access;
use crate::wit::placement::Fault;
use crate::wit::{Arrival, Counter, Message, RemoteMemory, Service, Status, Trailer};

/// What is brought in at the first page fault of a long send. Each further one doubles that.
const LIKELY_SEND_BYTES: usize = 16 << 20;

impl Hardware {
    #[inline]
    pub fn place_write(
        &mut self,
        run: Run,
        to: RemoteMemory,
        rest: u32,
        begins: bool,
    ) -> Result<(), Fault> {
        let placed = self.try_write(run, to, rest, begins);
        if matches!(placed, Err(Fault::Access | Fault::InvalidRequest)) && run.takes_receive {
            // The entry that its immediate was for reports the failure.
            _ = self.take_receive_entry(run);
        }
        placed
    }

    #[inline]
    fn try_write(
        &mut self,
        run: Run,
        to: RemoteMemory,
        rest: u32,
        begins: bool,
    ) -> Result<(), Fault> {
        let counter = begins.then_some(Counter::WriteRequests);
        let user = self.remote_user(run, Access::REMOTE_WRITE, counter)?;
        let key = Key(to.key);
        // For a lone packet, the write below checks just the same.
        let checked = match begins && rest as usize > self.runs.first(run).length() {
            true => self.keys.check(user, key, to.address, rest as usize),
            false => Ok(()),
        };
        let mut done = 0;
        let placed = checked.and_then(|()| {
            self.runs.packets(run).try_for_each(|packet| {
                let address = to.address.wrapping_add(done);
                packet.place(
                    self.dma(),
                    #[inline(always)]
                    |dma, data| dma.write(user, key, address, data),
                )?;
                done += packet.length() as u64;
                Ok(())
            })
        });
        placed
            .map_err(|cause| self.refusal(run)(cause.within(u64::from(rest).saturating_sub(done))))
    }

    pub fn admit_read(
        &mut self,
        run: Run,
        source: RemoteMemory,
        length: u32,
        repeated: bool,
    ) -> Result<(), Fault> {
        let counter = (!repeated).then_some(Counter::ReadRequests);
        let user = self.remote_user(run, Access::REMOTE_READ, counter)?;
        if length > 0 {
            let checked = self.keys.check(user, Key(source.key), source.address, length as usize);
            checked.map_err(self.refusal(run))?;
        }
        Ok(())
    }

    pub(super) fn place_send(&mut self, run: Run, offset: u32) -> Result<(), Fault> {
        self.take_receive_entry(run)?;
        let qp = &self.qps[&run.qp];
        let Some((queue, entry)) = qp.receiving() else { return Err(Fault::NoBuffer) };
        let domain = self.receive_queues.settings(*queue).map(|queue| queue.protection_domain);
        let user = User { protection_domain: domain, ..run.user(Access::empty()) };
        let lengths = || self.runs.packets(run).map(|packet| packet.length());

        let start = offset as usize + header_room(qp);
        let end = start + lengths().sum::<usize>();
        if end as u64 > entry.capacity {
            self.fail_receive(run.qp, Status::LocalLength);
            return Err(Fault::Length);
        }
        let mut placed = Ok(());
        if qp.service().is_datagram() {
            // An IPv4 header fills the end of the room that an IPv6 header would take.
            let (mut room, ip_header) = ([0; GRH_SIZE], self.runs.first(run).ip_header());
            room[GRH_SIZE - ip_header.len()..].copy_from_slice(ip_header);
            placed = self.dma().scatter(user, &entry.segments, 0, &room);
        }
        let placed = placed.and_then(|()| self.scatter_run(run, user, &entry.segments, start));
        // No header tells a send's length, but only a full packet can be followed by more.
        let is_short = lengths().next_back() < Some(qp.connection().mtu.into());
        let likely = if is_short { end - start } else { LIKELY_SEND_BYTES.max(end) };
        placed.map_err(|cause| {
            if self.may_retry(run.qp, Stream::IncomingRequests, cause.within(likely as u64)) {
                return Fault::Absent;
            }
            self.fail_receive(run.qp, Status::LocalProtection);
            Fault::Protection
        })
    }

    pub(super) fn deliver_message(
        &mut self,
        run: Run,
        mut arrival: Arrival,
        is_unexpected: bool,
    ) -> Result<(), Fault> {
        self.take_receive_entry(run)?;
        if let Trailer::Invalidate(key) = arrival.trailer {
            let invalidated = self.keys.invalidate(run.user(Access::REMOTE_INVALIDATE), Key(key));
            invalidated.map_err(self.refusal(run))?;
        }
        let qp = self.qps.get_mut(&run.qp).ok_or(Fault::InvalidRequest)?;
        let (queue, entry) = qp.end_receiving().ok_or(Fault::NoBuffer)?;
        arrival.length = arrival.length.saturating_add(header_room(qp) as u32);
        let mut origin = self.runs.first(run).origin();
        if let (Origin::Infiniband(origin), Some(adapter)) = (&mut origin, &self.port.adapter) {
            origin.partition_key = adapter.key_for(origin.partition_key);
        }
        let done = MessageDone {
            qp: qp.public_number().0,
            queue: queue.0,
            tag: entry.tag,
            is_unexpected,
            arrival,
            origin,
        };
        self.reports.complete(Completion::Message(done));
        Ok(())
    }

    pub fn place_read_response(
        &mut self,
        run: Run,
        request: u32,
        offset: u32,
    ) -> Result<(), Fault> {
        let (user, request) = self.response_target(run, request)?;
        let placed = self.scatter_run(run, user, &request.segments, offset as usize);
        placed.map_err(|cause| self.response_fault(run, cause))
    }

    pub(super) fn response_fault(&mut self, run: Run, cause: Denied) -> Fault {
        let retries = self.may_retry(run.qp, Stream::IncomingResponses, cause);
        if retries { Fault::Absent } else { Fault::Protection }
    }

    pub(super) fn response_target(
        &self,
        run: Run,
        request: u32,
    ) -> Result<(User, &Request), Fault> {
        let qp = self.qps.get(&run.qp).ok_or(Fault::Protection)?;
        let request = qp.send_queue().started_with_id(request).ok_or(Fault::Protection)?;
        match request.operation {
            Operation::Message(Message::Read(_) | Message::Atomic(_)) => {
                Ok((qp.local_user(), request))
            }
            _ => Err(Fault::Protection),
        }
    }

    #[inline]
    fn scatter_run(
        &self,
        run: Run,
        user: User,
        segments: &[Segment],
        mut offset: usize,
    ) -> Result<(), Denied> {
        let dma = self.dma();
        for packet in self.runs.packets(run) {
            packet.place(
                dma,
                #[inline(always)]
                |dma, data| dma.scatter(user, segments, offset, data),
            )?;
            offset += packet.length();
        }
        Ok(())
    }

    #[inline]
    pub(super) fn remote_user(
        &mut self,
        run: Run,
        right: Access,
        counter: Option<Counter>,
    ) -> Result<User, Fault> {
        let qp = self.qps.get(&run.qp).filter(|_| run.protection_domain.is_some());
        let qp = qp.ok_or(Fault::InvalidRequest)?;
        counter.inspect(|&counter| self.counters.count(qp.settings().counter_set, counter));
        let is_stranger = qp.service() == Service::ReliableDatagram
            && !self.known_peers.has(qp.settings().protection_domain, self.sender_of(run));
        if qp.settings().access.contains(right) && !is_stranger {
            Ok(run.user(right))
        } else {
            Err(Fault::InvalidRequest)
        }
    }

    pub(super) fn refusal(&mut self, run: Run) -> impl FnOnce(Denied) -> Fault {
        move |cause| {
            let retries = self.may_retry(run.qp, Stream::IncomingRequests, cause);
            if retries { Fault::Absent } else { Fault::Access }
        }
    }

    pub(super) fn take_receive_entry(&mut self, run: Run) -> Result<(), Fault> {
        let qp = self.qps.get_mut(&run.qp).ok_or(Fault::InvalidRequest)?;
        if qp.receiving().is_none() {
            let queue = run.queue.ok_or(Fault::InvalidRequest)?;
            let Some(entry) = self.receive_queues.take_entry(queue) else {
                self.counters.count(qp.settings().counter_set, Counter::OutOfBuffer);
                return Err(Fault::NoBuffer);
            };
            qp.begin_receiving(queue, entry);
        }
        Ok(())
    }
}

/// What precedes the payload in a receive buffer.
fn header_room(qp: &QueuePair) -> usize {
    if qp.service().is_datagram() { GRH_SIZE } else { 0 }
}

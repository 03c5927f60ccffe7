//! What a device plugin may ask of the emulator. An `Err` here is the plugin's crash.

use std::sync::atomic::{Ordering, fence};

use wasmtime::{Result, bail, ensure, format_err};

use super::sandbox::Sandbox;
use super::wit::{
    Counter, DropCause, IpAddress, QpState, Service, bus, clock, counters, diagnostics, keys, port,
    queue_pairs, receive_queues, steering, tuning, virtqueues,
};
use crate::ids::{Key, Qpn, QueueId};
use crate::limits;
use crate::memory::Unmapped;
use crate::net::Ip;
use crate::record::Record;

const QP_NUMBERS: u32 = 1 << 24;

impl Sandbox {
    fn existing(&self, qp: u32) -> Result<Qpn> {
        let qp = Qpn(qp);
        (qp.0 < QP_NUMBERS && self.hardware.qps.contains_key(&qp))
            .then_some(qp)
            .ok_or_else(|| format_err!("no {qp}"))
    }

    /// For imports that queue something for later, and so could be used to fill the heap.
    fn ensure_room_for_event(&self) -> Result<()> {
        ensure!(self.hardware.pending_events() < limits::PENDING_EVENTS, "it queued too much work");
        Ok(())
    }

    /// It is for the plugin to report a failure, since only it knows whose descriptor that was.
    fn mapped<T>(&self, access: Result<T, Unmapped>) -> Option<T> {
        access.inspect_err(|unmapped| log::debug!("{}: {unmapped}", self.hardware.name)).ok()
    }
}

fn descriptor_buffer(length: u32) -> Result<Vec<u8>> {
    ensure!(length <= limits::DESCRIPTOR_BYTES, "it read {length} bytes at once");
    Ok(vec![0; length as usize])
}

impl bus::Host for Sandbox {
    fn read(&mut self, address: u64, length: u32) -> Result<Option<Vec<u8>>> {
        let mut data = descriptor_buffer(length)?;
        let access = self.hardware.memory.read(address, &mut data);
        Ok(self.mapped(access).map(|()| data))
    }

    fn read_word(&mut self, address: u64) -> Result<Option<u32>> {
        Ok(self.mapped(self.hardware.memory.load_word(address)))
    }

    fn write(&mut self, address: u64, data: Vec<u8>) -> Result<bool> {
        fence(Ordering::Release);
        Ok(self.mapped(self.hardware.memory.write(address, &data)).is_some())
    }

    fn publish(&mut self, address: u64, entries: Vec<u8>, size: u32, polled: u32) -> Result<bool> {
        let (size, polled) = (size as usize, polled as usize);
        ensure!(polled < size, "it published entries of {size} bytes, which lack byte {polled}");
        ensure!(entries.len().is_multiple_of(size), "it published part of an entry");
        let access = self.hardware.memory.publish(address, &entries, size, polled);
        Ok(self.mapped(access).is_some())
    }

    fn interrupt(&mut self, vector: u16) -> Result<()> {
        ensure!(vector < self.hardware.vectors, "it raised vector {vector}, which it lacks");
        if let Some(raise) = &mut self.hardware.raise_interrupt {
            raise(vector);
        }
        Ok(())
    }

    fn own_memory(&mut self, size: u32) -> Result<u64> {
        ensure!(size <= limits::OWN_MEMORY_BYTES, "it asked for {size} bytes of its own");
        self.hardware.memory.set_own(size as usize).map_err(|error| format_err!("{error}"))
    }
}

impl clock::Host for Sandbox {
    fn now(&mut self) -> Result<u64> {
        Ok(self.hardware.now)
    }

    fn wake_at(&mut self, deadline: u64) -> Result<()> {
        self.hardware.device_timer = Some(deadline);
        Ok(())
    }
}

impl keys::Host for Sandbox {
    fn put(&mut self, key: keys::MemoryKey) -> Result<bool> {
        let too_large = matches!(
            key.layout,
            keys::Layout::Paged(keys::Paging { shift: 64.., .. }) | keys::Layout::Slots(64..)
        );
        ensure!(!too_large, "a key's pages are too large");
        Ok(self.hardware.keys.put(key))
    }

    fn put_pages(&mut self, index: u32, first: u32, pages: Vec<u64>) -> Result<bool> {
        Ok(self.hardware.keys.put_pages(index, first as usize, &pages))
    }

    fn put_pieces(&mut self, index: u32, first: u32, pieces: Vec<keys::Piece>) -> Result<bool> {
        Ok(self.hardware.keys.put_pieces(index, first as usize, &pieces))
    }

    fn put_slots(&mut self, index: u32, first: u32, runs: Vec<keys::SlotRun>) -> Result<bool> {
        Ok(self.hardware.keys.put_slots(index, first.into(), &runs))
    }

    fn is_valid(&mut self, index: u32) -> Result<bool> {
        Ok(self.hardware.keys.is_valid(index))
    }

    fn remove(&mut self, index: u32) -> Result<()> {
        self.hardware.keys.remove(index);
        Ok(())
    }

    fn resume(&mut self, ticket: u64, resolved: bool) -> Result<()> {
        self.hardware.resume(ticket, resolved);
        Ok(())
    }

    fn read(&mut self, qp: u32, key: u32, address: u64, length: u32) -> Result<Option<Vec<u8>>> {
        let mut data = descriptor_buffer(length)?;
        let user = self.hardware.qps[&self.existing(qp)?].local_user();
        let access = self.hardware.dma().read(user, Key(key), address, &mut data);
        Ok(access.ok().map(|()| data))
    }
}

impl queue_pairs::Host for Sandbox {
    fn create(&mut self, qp: u32, service: Service) -> Result<bool> {
        ensure!(qp < QP_NUMBERS, "{} has more than 24 bits", Qpn(qp));
        ensure!(self.existing(qp).is_err(), "it created {} twice", Qpn(qp));
        Ok(self.hardware.create_qp(Qpn(qp), service))
    }

    fn configure(&mut self, qp: u32, settings: queue_pairs::Settings) -> Result<()> {
        self.ensure_room_for_event()?;
        self.hardware.configure_qp(self.existing(qp)?, settings);
        Ok(())
    }

    fn set_state(&mut self, qp: u32, state: QpState) -> Result<()> {
        self.ensure_room_for_event()?;
        self.hardware.set_qp_state(self.existing(qp)?, state);
        Ok(())
    }

    fn state(&mut self, qp: u32) -> Result<QpState> {
        Ok(self.hardware.qps[&self.existing(qp)?].state)
    }

    fn query(&mut self, qp: u32) -> Result<()> {
        self.ensure_room_for_event()?;
        let qp = self.existing(qp)?;
        self.hardware.reports.queries.push(qp);
        Ok(())
    }

    fn ring(&mut self, qp: u32) -> Result<()> {
        self.ensure_room_for_event()?;
        self.hardware.ring(self.existing(qp)?);
        Ok(())
    }

    fn destroy(&mut self, qp: u32) -> Result<()> {
        self.hardware.destroy_qp(self.existing(qp)?);
        Ok(())
    }

    fn set_members(&mut self, group: IpAddress, members: Vec<u32>) -> Result<bool> {
        Ok(self.hardware.port.set_members(Ip::from(group), members.into_iter().map(Qpn).collect()))
    }
}

impl receive_queues::Host for Sandbox {
    fn put(&mut self, queue: u32, settings: receive_queues::ReceiveQueue) -> Result<bool> {
        Ok(self.hardware.put_receive_queue(QueueId(queue), settings))
    }

    fn remove(&mut self, queue: u32) -> Result<()> {
        self.hardware.remove_receive_queue(QueueId(queue));
        Ok(())
    }
}

impl steering::Host for Sandbox {
    fn put_table(&mut self, table: u32, miss: Option<u32>) -> Result<bool> {
        Ok(self.hardware.steering.put_table(table, miss))
    }

    fn remove_table(&mut self, table: u32) -> Result<()> {
        self.hardware.steering.remove_table(table);
        Ok(())
    }

    fn put_rule(&mut self, table: u32, position: u32, rule: steering::Rule) -> Result<bool> {
        Ok(self.hardware.steering.put_rule(table, position, rule))
    }

    fn remove_rule(&mut self, table: u32, position: u32) -> Result<()> {
        self.hardware.steering.remove_rule(table, position);
        Ok(())
    }

    fn put_group(&mut self, id: u32, group: steering::Group) -> Result<bool> {
        Ok(self.hardware.steering.put_group(id, group))
    }

    fn remove_group(&mut self, id: u32) -> Result<()> {
        self.hardware.steering.remove_group(id);
        Ok(())
    }

    fn set_roots(&mut self, tables: Vec<u32>) -> Result<()> {
        ensure!(tables.len() <= limits::RULE_ITEMS, "it set {} root tables", tables.len());
        self.hardware.steering.roots = tables;
        Ok(())
    }

    fn set_rdma_roots(&mut self, received: Option<u32>, sent: Option<u32>) -> Result<()> {
        let steering = &mut self.hardware.steering;
        (steering.received_rdma_root, steering.sent_rdma_root) = (received, sent);
        Ok(())
    }

    fn set_loopback(&mut self, frames: steering::Casts) -> Result<()> {
        self.hardware.port.loopback = frames;
        Ok(())
    }
}

impl port::Host for Sandbox {
    fn set_enabled(&mut self, enabled: bool) -> Result<()> {
        self.hardware.port.enabled = enabled;
        self.hardware.follow_link();
        Ok(())
    }

    fn set_max_frame(&mut self, length: u16) -> Result<()> {
        self.hardware.port.max_frame = usize::from(length).min(limits::FRAME_BYTES);
        Ok(())
    }

    fn has_link(&mut self) -> Result<bool> {
        Ok(self.hardware.has_link)
    }

    fn set_addresses(&mut self, addresses: Vec<port::LocalAddress>) -> Result<()> {
        ensure!(addresses.len() <= limits::ADDRESSES, "it set {} addresses", addresses.len());
        self.hardware.port.set_addresses(&addresses);
        Ok(())
    }
}

impl counters::Host for Sandbox {
    fn read_port(&mut self) -> Result<counters::PortCounters> {
        Ok(self.hardware.counters.port)
    }

    fn read_link(&mut self) -> Result<counters::LinkCounters> {
        Ok(self.hardware.counters.link.read())
    }

    fn read(&mut self, counter_set: u32, counter: Counter) -> Result<u64> {
        Ok(self.hardware.counters.read(counter_set, counter))
    }

    fn clear(&mut self, counter_set: u32) -> Result<()> {
        self.hardware.counters.clear(counter_set);
        Ok(())
    }

    fn read_flow(&mut self, flow_counter: u32) -> Result<counters::Tally> {
        Ok(self.hardware.counters.read_flow(flow_counter))
    }

    fn clear_flow(&mut self, flow_counter: u32) -> Result<()> {
        self.hardware.counters.clear_flow(flow_counter);
        Ok(())
    }

    fn count_drop(&mut self, cause: DropCause) -> Result<()> {
        self.hardware.counters.drops.count(cause, 1);
        Ok(())
    }
}

impl tuning::Host for Sandbox {
    fn get(&mut self, knob: String) -> Result<Option<u32>> {
        Ok(self.hardware.congestion.knob(&knob))
    }

    fn set(&mut self, knob: String, value: u32) -> Result<bool> {
        self.ensure_room_for_event()?;
        Ok(self.hardware.congestion.turn_knob(&knob, value))
    }
}

impl virtqueues::Host for Sandbox {
    fn put(&mut self, queue: u8, layout: virtqueues::Virtqueue) -> Result<bool> {
        let hardware = &mut *self.hardware;
        Ok(hardware.virtqueues.put(&hardware.memory, queue, layout).is_some())
    }

    fn take(&mut self, queue: u8, most: u16) -> Result<Option<virtqueues::Chains>> {
        let hardware = &mut *self.hardware;
        Ok(hardware.virtqueues.take(&hardware.memory, queue, most))
    }

    fn give(&mut self, queue: u8, chains: Vec<virtqueues::Used>) -> Result<bool> {
        let hardware = &mut *self.hardware;
        Ok(hardware.virtqueues.give(&hardware.memory, queue, &chains).unwrap_or(false))
    }
}

impl diagnostics::Host for Sandbox {
    fn report(&mut self, rule: diagnostics::Rule, message: String) -> Result<()> {
        self.hardware.report(rule, format_args!("{message}"));
        Ok(())
    }

    fn is_tracing(&mut self) -> Result<bool> {
        Ok(self.hardware.debugging.tracer.is_some())
    }

    fn trace(&mut self, command: diagnostics::Item) -> Result<()> {
        self.hardware
            .trace("command", || Record::of("name", command.name).join(command.fields.into()));
        Ok(())
    }

    fn fires(&mut self, fault: u32) -> Result<bool> {
        let found = self.hardware.debugging.faults.iter_mut().find(|it| it.rule.id == fault);
        Ok(found.is_some_and(|fault| fault.rule.trigger.fires()))
    }

    fn crash(&mut self) -> Result<()> {
        self.hardware.debugging.crash_was_asked_for = true;
        bail!("a fault asked for it")
    }
}

//! What a device plugin may ask of the emulator. An `Err` here is the plugin's crash.

use std::sync::atomic::{Ordering, fence};

use wasmtime::{Result, bail, ensure, format_err};

use super::sandbox::Sandbox;
use crate::base::ids::{Key, Qpn, QueueId};
use crate::base::limits;
use crate::base::record::Record;
use crate::hardware::queues::{Algorithm, QueuePair};
use crate::memory::{BackedBar, GuestMemory, Unmapped, User};
use crate::net::{Dcb, Ip, LinkLayer};
use crate::wit::{
    Counter, DropCause, IpAddress, QpState, Service, bus, clock, counters, diagnostics, keys, port,
    priorities, queue_pairs, receive_queues, steering, tuning, virtqueues,
};

const QP_NUMBERS: u32 = 1 << 24;

impl Sandbox {
    fn qp(&self, number: u32) -> Result<&QueuePair> {
        let found = self.hardware.qp(Qpn(number)).filter(|_| number < QP_NUMBERS);
        found.ok_or_else(|| format_err!("no {}", Qpn(number)))
    }

    fn existing(&self, number: u32) -> Result<Qpn> {
        self.qp(number).map(QueuePair::number)
    }

    fn algorithm(&mut self, position: u8) -> Result<&mut Algorithm> {
        let found = self.hardware.congestion().algorithms().get_mut(usize::from(position));
        found.ok_or_else(|| format_err!("no congestion algorithm {position}"))
    }

    /// For imports that queue something for later, and so could be used to fill the heap.
    pub(super) fn ensure_room_for_event(&self) -> Result<()> {
        ensure!(self.hardware.backlog() < limits::PENDING_EVENTS, "it queued too much work");
        Ok(())
    }

    /// It is for the plugin to report a failure, since only it knows whose descriptor that was.
    fn on_bus<T>(&mut self, access: impl FnOnce(&GuestMemory) -> Result<T, Unmapped>) -> Option<T> {
        let outcome = access(self.hardware.memory());
        outcome.inspect_err(|why| self.hardware.diagnostics().debug(format_args!("{why}"))).ok()
    }

    fn descriptor_buffer(&mut self, length: u32) -> Result<Vec<u8>> {
        ensure!(length <= limits::DESCRIPTOR_BYTES, "it read {length} bytes at once");
        self.bytes_read += u64::from(length);
        Ok(vec![0; length as usize])
    }
}

impl bus::Host for Sandbox {
    fn read(&mut self, address: u64, length: u32) -> Result<Option<Vec<u8>>> {
        let mut data = self.descriptor_buffer(length)?;
        Ok(self.on_bus(|memory| memory.read(address, &mut data)).map(|()| data))
    }

    fn read_word(&mut self, address: u64) -> Result<Option<u32>> {
        Ok(self.on_bus(|memory| memory.load_word(address)))
    }

    fn write(&mut self, address: u64, data: Vec<u8>) -> Result<bool> {
        fence(Ordering::Release);
        Ok(self.on_bus(|memory| memory.write(address, &data)).is_some())
    }

    fn publish(&mut self, address: u64, entries: Vec<u8>, size: u32, polled: u32) -> Result<bool> {
        let (size, polled) = (size as usize, polled as usize);
        ensure!(polled < size, "it published entries of {size} bytes, which lack byte {polled}");
        ensure!(entries.len().is_multiple_of(size), "it published part of an entry");
        Ok(self.on_bus(|memory| memory.publish(address, &entries, size, polled)).is_some())
    }

    fn interrupt(&mut self, vector: u16) -> Result<()> {
        self.hardware.interrupt(vector).map_err(wasmtime::Error::from_anyhow)
    }

    fn own_memory(&mut self, size: u32) -> Result<u64> {
        ensure!(size <= limits::OWN_MEMORY_BYTES, "it asked for {size} bytes of its own");
        self.hardware.memory().set_own(size as usize).map_err(|error| format_err!("{error}"))
    }

    fn back_bar(&mut self, bar: u8, offset: u64, length: u32, address: u64) -> Result<()> {
        *self.hardware.backed_bar() = BackedBar::new(bar, offset, length, address);
        Ok(())
    }
}

impl clock::Host for Sandbox {
    fn now(&mut self) -> Result<u64> {
        Ok(self.hardware.now())
    }

    fn wake_at(&mut self, deadline: u64) -> Result<()> {
        self.hardware.reports().wake_at(deadline);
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
        Ok(self.hardware.keys().put(key))
    }

    fn put_pages(&mut self, index: u32, first: u32, pages: Vec<u64>) -> Result<bool> {
        Ok(self.hardware.keys().put_pages(index, first as usize, &pages))
    }

    fn put_pieces(&mut self, index: u32, first: u32, pieces: Vec<keys::Piece>) -> Result<bool> {
        Ok(self.hardware.keys().put_pieces(index, first as usize, &pieces))
    }

    fn put_slots(&mut self, index: u32, first: u32, runs: Vec<keys::SlotRun>) -> Result<bool> {
        Ok(self.hardware.keys().put_slots(index, first.into(), &runs))
    }

    fn is_valid(&mut self, index: u32) -> Result<bool> {
        Ok(self.hardware.keys().is_valid(index))
    }

    fn remove(&mut self, index: u32) -> Result<()> {
        self.hardware.keys().remove(index);
        Ok(())
    }

    fn resume(&mut self, ticket: u64, resolved: bool) -> Result<()> {
        self.hardware.resume(ticket, resolved);
        Ok(())
    }

    fn read(&mut self, qp: u32, key: u32, address: u64, length: u32) -> Result<Option<Vec<u8>>> {
        let mut data = self.descriptor_buffer(length)?;
        let user = self.qp(qp)?.local_user();
        let access = self.hardware.dma().read(user, Key(key), address, &mut data);
        Ok(access.ok().map(|()| data))
    }

    fn copy(
        &mut self,
        qp: u32,
        source: (u32, u64),
        target: (u32, u64),
        length: u32,
    ) -> Result<bool> {
        let Some(data) = keys::Host::read(self, qp, source.0, source.1, length)? else {
            return Ok(false);
        };
        let user = User { right: keys::Access::LOCAL_WRITE, ..self.qp(qp)?.local_user() };
        Ok(self.hardware.dma().write(user, Key(target.0), target.1, &data).is_ok())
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
        self.algorithm(settings.congestion.algorithm)?;
        let checked = settings.path.map_or(Ok(()), |path| self.hardware.check_path(&path));
        checked.map_err(wasmtime::Error::from_anyhow)?;
        self.hardware.configure_qp(self.existing(qp)?, settings);
        Ok(())
    }

    fn set_state(&mut self, qp: u32, state: QpState) -> Result<()> {
        self.ensure_room_for_event()?;
        self.hardware.set_qp_state(self.existing(qp)?, state);
        Ok(())
    }

    fn state(&mut self, qp: u32) -> Result<QpState> {
        Ok(self.qp(qp)?.state())
    }

    fn query(&mut self, qp: u32) -> Result<()> {
        self.ensure_room_for_event()?;
        let qp = self.existing(qp)?;
        self.hardware.reports().query(qp);
        Ok(())
    }

    fn ring(&mut self, qp: u32) -> Result<()> {
        self.ensure_room_for_event()?;
        ensure!(qp < QP_NUMBERS && self.hardware.ring(Qpn(qp)), "no {}", Qpn(qp));
        Ok(())
    }

    fn pause(&mut self, qp: u32) -> Result<Option<u32>> {
        self.ensure_room_for_event()?;
        Ok(self.hardware.pause(self.existing(qp)?))
    }

    fn go_on(&mut self, qp: u32) -> Result<()> {
        self.hardware.go_on(self.existing(qp)?);
        Ok(())
    }

    fn destroy(&mut self, qp: u32) -> Result<()> {
        self.hardware.destroy_qp(self.existing(qp)?);
        Ok(())
    }

    fn set_known(&mut self, protection_domain: u32, peer: IpAddress, known: bool) -> Result<bool> {
        Ok(self.hardware.known_peers().set(protection_domain, Ip::from(peer), known))
    }

    fn set_members(&mut self, group: IpAddress, members: Vec<u32>) -> Result<bool> {
        Ok(self
            .hardware
            .port()
            .set_members(Ip::from(group), members.into_iter().map(Qpn).collect()))
    }
}

impl receive_queues::Host for Sandbox {
    fn put(&mut self, queue: u32, settings: receive_queues::ReceiveQueue) -> Result<bool> {
        Ok(self.hardware.put_receive_queue(QueueId(queue), settings))
    }

    fn set_packing(&mut self, queue: u32, packing: receive_queues::Packing) -> Result<()> {
        self.hardware.set_packing(QueueId(queue), packing).map_err(wasmtime::Error::from_anyhow)
    }

    fn remove(&mut self, queue: u32) -> Result<()> {
        self.hardware.remove_receive_queue(QueueId(queue));
        Ok(())
    }
}

impl steering::Host for Sandbox {
    fn put_table(&mut self, table: u32, miss: Option<u32>) -> Result<bool> {
        Ok(self.hardware.steering().put_table(table, miss))
    }

    fn remove_table(&mut self, table: u32) -> Result<()> {
        self.hardware.steering().remove_table(table);
        Ok(())
    }

    fn put_rule(&mut self, table: u32, position: u32, rule: steering::Rule) -> Result<bool> {
        Ok(self.hardware.steering().put_rule(table, position, rule))
    }

    fn remove_rule(&mut self, table: u32, position: u32) -> Result<()> {
        self.hardware.steering().remove_rule(table, position);
        Ok(())
    }

    fn put_group(&mut self, id: u32, group: steering::Group) -> Result<bool> {
        Ok(self.hardware.steering().groups().put(id, group))
    }

    fn remove_group(&mut self, id: u32) -> Result<()> {
        self.hardware.steering().groups().remove(id);
        Ok(())
    }

    fn set_root(&mut self, point: steering::Point, table: Option<u32>) -> Result<()> {
        let is_ethernet = self.hardware.link_layer() == LinkLayer::Ethernet;
        ensure!(is_ethernet || table.is_none(), "its port has no steering");
        self.hardware.steering().set_root(point, table);
        Ok(())
    }

    fn set_vxlan_ports(&mut self, ports: Vec<u16>) -> Result<()> {
        ensure!(ports.len() <= limits::RULE_ITEMS, "it set {} VXLAN ports", ports.len());
        self.hardware.steering().set_vxlan_ports(ports);
        Ok(())
    }

    fn set_loopback(&mut self, frames: steering::Casts) -> Result<()> {
        self.hardware.port().set_loopback(frames);
        Ok(())
    }
}

impl port::Host for Sandbox {
    fn set_enabled(&mut self, enabled: bool) -> Result<()> {
        self.hardware.enable_port(enabled);
        Ok(())
    }

    fn set_max_frame(&mut self, length: u16) -> Result<()> {
        self.hardware.port().set_max_frame(length.into());
        Ok(())
    }

    fn has_link(&mut self) -> Result<bool> {
        Ok(self.hardware.has_link())
    }

    fn set_addresses(&mut self, addresses: Vec<port::LocalAddress>) -> Result<()> {
        ensure!(addresses.len() <= limits::ADDRESSES, "it set {} addresses", addresses.len());
        self.hardware.port().set_addresses(&addresses);
        Ok(())
    }
}

impl priorities::Host for Sandbox {
    fn set(&mut self, settings: priorities::Settings) -> Result<()> {
        ensure!(self.hardware.link_layer() == LinkLayer::Ethernet, "its port has no priorities");
        self.hardware.set_dcb(Dcb::new(settings).map_err(wasmtime::Error::from_anyhow)?.into());
        Ok(())
    }
}

impl counters::Host for Sandbox {
    fn read_port(&mut self) -> Result<counters::PortCounters> {
        Ok(*self.hardware.counters().port())
    }

    fn read_link(&mut self) -> Result<counters::LinkCounters> {
        Ok(self.hardware.link_counters())
    }

    fn read(&mut self, counter_set: u32, counter: Counter) -> Result<u64> {
        Ok(self.hardware.counters().read(counter_set, counter))
    }

    fn clear(&mut self, counter_set: u32) -> Result<()> {
        self.hardware.counters().clear(counter_set);
        Ok(())
    }

    fn read_flow(&mut self, flow_counter: u32) -> Result<counters::Tally> {
        Ok(self.hardware.counters().read_flow(flow_counter))
    }

    fn clear_flow(&mut self, flow_counter: u32) -> Result<()> {
        self.hardware.counters().clear_flow(flow_counter);
        Ok(())
    }

    fn count_drop(&mut self, cause: DropCause) -> Result<()> {
        self.hardware.counters().count_drops(cause, 1);
        Ok(())
    }
}

impl tuning::Host for Sandbox {
    fn algorithms(&mut self) -> Result<Vec<String>> {
        Ok(self.hardware.congestion().algorithms().iter().map(|it| it.name().into()).collect())
    }

    fn get(&mut self, algorithm: u8, knob: String) -> Result<Option<u32>> {
        Ok(self.algorithm(algorithm)?.knob(&knob))
    }

    fn set(&mut self, algorithm: u8, knob: String, value: u32) -> Result<bool> {
        self.ensure_room_for_event()?;
        Ok(self.algorithm(algorithm)?.turn_knob(&knob, value))
    }
}

impl virtqueues::Host for Sandbox {
    fn put(&mut self, queue: u8, layout: virtqueues::Virtqueue) -> Result<bool> {
        let (queues, memory) = self.hardware.virtqueues();
        Ok(queues.put(memory, queue, layout).is_some())
    }

    fn take(&mut self, queue: u8, most: u16) -> Result<Option<virtqueues::Chains>> {
        let (queues, memory) = self.hardware.virtqueues();
        Ok(queues.take(memory, queue, most))
    }

    fn give(&mut self, queue: u8, chains: Vec<virtqueues::Used>) -> Result<bool> {
        let (queues, memory) = self.hardware.virtqueues();
        Ok(queues.give(memory, queue, &chains).unwrap_or(false))
    }
}

impl diagnostics::Host for Sandbox {
    fn report(&mut self, rule: diagnostics::Rule, message: String) -> Result<()> {
        self.hardware.report(rule, format_args!("{message}"));
        Ok(())
    }

    fn is_tracing(&mut self) -> Result<bool> {
        Ok(self.hardware.diagnostics().is_tracing())
    }

    fn trace(&mut self, command: diagnostics::Item) -> Result<()> {
        self.hardware
            .trace("command", || Record::of("name", command.name).join(command.fields.into()));
        Ok(())
    }

    fn fires(&mut self, fault: u32) -> Result<bool> {
        Ok(self.hardware.fires(fault))
    }

    fn crash(&mut self) -> Result<()> {
        self.hardware.diagnostics().expect_crash();
        bail!("a fault asked for it")
    }

    fn vanish(&mut self, fault: u32) -> Result<()> {
        self.hardware.faults().vanished_by = Some(fault);
        self.crash()
    }
}

//! All work queues, and the sets that they form: XRC domains and multicast groups.
//!
//! Queue pairs, DCTs and Ethernet send queues share one table, and every kind of receive queue the
//! other. A command must name the kind that it is for.

use firmware::error::{Refusal::*, Result, granted};
use firmware::quota::Quota;
use firmware::table::{Kept, Table};
use firmware::{ensure, error};
use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::receive_queues::{Packing, ReceiveQueue as Settings};
use wasmnic_plugin::types::{IpAddress, Service};

use super::multicast::Groups;
use super::plain::XrcDomains;
use super::qp::Qp;
use super::rates::Shaping;
use super::receive_queue::{Kind, ReceiveQueue, Shared};
use crate::base::config::Config;
use crate::base::number::{Qpn, Rqn};
use crate::ring::work::WorkRing;

pub struct Queues {
    senders: Table<Qpn, Qp>,
    receivers: Table<Rqn, ReceiveQueue>,
    xrc_domains: XrcDomains,
    multicast: Groups,
}

impl Queues {
    pub fn new(bytes: &Quota, config: &Config) -> Self {
        Self {
            senders: Table::limited(bytes, 1 << config.log_qps),
            receivers: Table::new(bytes),
            xrc_domains: Table::limited(bytes, 1 << config.log_xrc_domains()).public(),
            multicast: Groups::default(),
        }
    }

    pub fn senders(&self) -> &Table<Qpn, Qp> {
        &self.senders
    }

    pub fn receivers(&self) -> &Table<Rqn, ReceiveQueue> {
        &self.receivers
    }

    pub fn xrc_domains(&self) -> &XrcDomains {
        &self.xrc_domains
    }

    pub fn xrc_domains_mut(&mut self) -> &mut XrcDomains {
        &mut self.xrc_domains
    }

    pub fn limit_senders(&mut self, limit: u32) -> Result {
        self.senders.set_limit(limit)
    }

    #[inline]
    pub fn sender_mut(&mut self, qpn: Qpn) -> Result<&mut Qp> {
        self.senders.get_mut(qpn)
    }

    #[inline]
    pub fn receiver_mut(&mut self, rqn: Rqn) -> Result<&mut ReceiveQueue> {
        self.receivers.get_mut(rqn)
    }

    /// Finds a queue pair that mlx5 calls one too.
    pub fn qp(&mut self, qpn: Qpn) -> Result<&mut Qp> {
        let qp = self.senders.get_mut(qpn)?;
        let is_other = matches!(qp.service(), Service::Ethernet | Service::DynamicTarget);
        ensure!(!is_other, BadResource, "{qpn} is an SQ or a DCT");
        Ok(qp)
    }

    pub fn dct(&mut self, dctn: Qpn) -> Result<Qpn> {
        let service = self.senders.get_mut(dctn)?.service();
        ensure!(service == Service::DynamicTarget, BadResource, "{dctn} is no DCT");
        Ok(dctn)
    }

    pub fn sq(&mut self, sqn: Qpn) -> Result<&WorkRing> {
        let sq = self.senders.get_mut(sqn)?;
        let ring = sq.send_ring().filter(|_| sq.service() == Service::Ethernet);
        ring.ok_or_else(|| error!(BadResource, "{sqn} is no SQ"))
    }

    pub fn srq(&mut self, rqn: Rqn) -> Result<&mut Shared> {
        let shared = self.receivers.get_mut(rqn)?.as_shared();
        shared.ok_or_else(|| error!(BadResource, "{rqn} is not shared"))
    }

    pub fn rq(&mut self, rqn: Rqn) -> Result<&ReceiveQueue> {
        let queue = self.receivers.get_mut(rqn)?;
        ensure!(matches!(queue.kind(), Kind::Ethernet(_)), BadResource, "{rqn} is no RQ");
        Ok(queue)
    }

    /// Its own receive queue goes with it, also if this fails.
    pub fn add_sender(&mut self, host: &mut dyn Host, qp: Qp, kept: Kept) -> Result<Qpn> {
        let own_queue = qp.own_queue();
        let added = self.senders.insert_with(kept.with_heap(Qp::HEAP_BYTES), |qpn| {
            granted(host.create_qp(qpn.0, qp.service()))?;
            Ok(qp)
        });
        if let (Err(_), Some(rqn)) = (&added, own_queue) {
            self.remove_receiver(host, rqn)?;
        }
        added
    }

    pub fn reset_sender(&mut self, host: &mut dyn Host, qpn: Qpn) -> Result {
        let qp = self.senders.get_mut(qpn)?;
        qp.reset(host, qpn);
        qp.own_queue().map_or(Ok(()), |rqn| self.receivers.get_mut(rqn).map(ReceiveQueue::rewind))
    }

    pub fn remove_sender(&mut self, host: &mut dyn Host, qpn: Qpn) -> Result {
        let qp = self.senders.remove(qpn)?;
        if qp.service() == Service::Datagram {
            self.multicast.leave_all(host, qpn);
        }
        destroy(host, qpn);
        qp.own_queue().map_or(Ok(()), |rqn| self.remove_receiver(host, rqn))
    }

    pub fn add_receiver(
        &mut self,
        host: &mut dyn Host,
        queue: ReceiveQueue,
        kept: Kept,
    ) -> Result<Rqn> {
        self.receivers.insert_with(kept, |rqn| {
            granted(host.put_receive_queue(rqn.0, queue.settings()))?;
            if queue.has_tags() {
                host.enable_tags(rqn.0);
            }
            if let Some(&strides) = queue.strides() {
                host.set_packing(rqn.0, Packing::Strides(strides));
            }
            Ok(queue)
        })
    }

    pub fn configure_receiver(
        &mut self,
        host: &mut dyn Host,
        rqn: Rqn,
        settings: Settings,
    ) -> Result {
        self.receivers.get_mut(rqn)?.configure(host, rqn, settings)
    }

    pub fn remove_receiver(&mut self, host: &mut dyn Host, rqn: Rqn) -> Result {
        self.receivers.remove(rqn).map(|_| host.remove_receive_queue(rqn.0))
    }

    pub fn attach(&mut self, host: &mut dyn Host, group: IpAddress, qpn: Qpn) -> Result {
        let service = self.senders.get(qpn)?.service();
        ensure!(service == Service::Datagram, BadParameter, "{qpn} is not UD");
        self.multicast.attach(host, group, qpn)
    }

    pub fn detach(&mut self, host: &mut dyn Host, group: IpAddress, qpn: Qpn) -> Result {
        self.multicast.detach(host, group, qpn)
    }

    pub fn shed(&mut self, host: &mut dyn Host) -> bool {
        self.multicast.shed(host)
            || self.senders.shed().inspect(|&qpn| destroy(host, qpn)).is_some()
            || self.receivers.shed().inspect(|rqn| host.remove_receive_queue(rqn.0)).is_some()
            || self.xrc_domains.shed().is_some()
    }
}

fn destroy(host: &mut dyn Host, qpn: Qpn) {
    host.destroy_qp(qpn.0);
    Shaping::withdraw(host, qpn);
}

//! Listings of a NIC's objects and counters.

use anyhow::{Context, Result, anyhow};

use super::queue_pair::QueuePair;
use super::{Hardware, Nic};
use crate::ids::{Nanos, Qpn};
use crate::plugin::wit::Progress;
use crate::plugin::wit::debugging::Object;
use crate::plugin::{Blame, PluginError, PluginKind, Plugins};
use crate::record::{Record, Value};
use crate::switch::PortId;

const PAGE: usize = 1024;
const QP: &str = "qp";
const KEY: &str = "key";
const CRASHED: &str = "a plugin of the NIC has crashed";

/// Some of a NIC's objects of one kind. Each has a `kind` and a `number`.
pub struct Page {
    pub objects: Vec<Record>,
    /// Where the next page starts, unless this is the last.
    pub next: Option<u32>,
}

impl Nic {
    pub fn name(&self) -> &str {
        &self.hardware.name
    }

    pub fn switch_port(&self) -> PortId {
        self.port
    }

    pub fn limits_windows(&self) -> bool {
        self.hardware.congestion.window_limit.is_some()
    }

    pub fn describe(&self) -> Record {
        let (spec, hardware) = (&self.programs.spec, &self.hardware);
        let state = match (&self.plugins, hardware.port.enabled) {
            (None, _) => "dead",
            (Some(_), false) => "disabled",
            (Some(_), true) => "enabled",
        };
        let mac = Vec::from_iter(spec.mac.chunks(1).map(hex::encode)).join(":");
        let mut record = Record::of("name", self.name()).with("mac", mac).with("state", state);
        for kind in PluginKind::ALL {
            record = record.with(&kind.to_string(), spec.plugin(kind).label.as_str());
        }
        record.with("crashes", self.crashes).with("reports", hardware.debugging.finding_count)
    }

    pub fn counters(&self) -> Record {
        self.hardware.counters.describe().join(self.hardware.counters.drops.describe())
    }

    pub fn crashes(&self) -> &[String] {
        &self.hardware.debugging.crashes
    }

    pub fn object_kinds(&mut self, now: Nanos) -> Result<Vec<String>> {
        let mut kinds = None;
        self.with_plugins(now, |plugins, hardware| {
            kinds = Some(plugins.device.kinds(hardware)?);
            Ok(())
        });
        Ok([vec![QP.into(), KEY.into()], kinds.context(CRASHED)?].concat())
    }

    pub fn objects(&mut self, now: Nanos, kind: &str, first: u32) -> Result<Page> {
        let mut page = None;
        self.with_plugins(now, |plugins, hardware| {
            let found = match kind {
                QP => list_qps(plugins, hardware, first)?,
                KEY => {
                    let numbers = lowest(hardware.keys.indexes(), first).into_iter();
                    numbers.map(|index| (index, hardware.keys.describe(index))).collect()
                }
                _ => list_device_objects(plugins, hardware, kind, first)?,
            };
            let next = found.get(PAGE - 1).and_then(|(last, _)| last.checked_add(1));
            let label = |(_, fields)| Record::of("kind", kind).join(fields);
            page = Some(Page { objects: found.into_iter().map(label).collect(), next });
            Ok(())
        });
        page.context(CRASHED)
    }
}

/// A page's worth of the numbers from `first` on, in order.
fn lowest(numbers: impl Iterator<Item = u32>, first: u32) -> Vec<u32> {
    let mut numbers = Vec::from_iter(numbers.filter(|&number| number >= first));
    if numbers.len() > PAGE {
        numbers.select_nth_unstable(PAGE);
        numbers.truncate(PAGE);
    }
    numbers.sort_unstable();
    numbers
}

type Listed = Result<Vec<(u32, Record)>, PluginError>;

fn list_qps(plugins: &mut Plugins, hardware: &Hardware, first: u32) -> Listed {
    let describe = |number| {
        let mut record = describe_qp(&hardware.qps[&Qpn(number)]);
        if let Some(Progress { send_psn, receive_psn }) = plugins.transport.inspect(Qpn(number))? {
            record = record.with("send_psn", send_psn).with("receive_psn", receive_psn);
        }
        Ok((number, record))
    };
    lowest(hardware.qps.keys().map(|qp| qp.0), first).into_iter().map(describe).collect()
}

fn list_device_objects(
    plugins: &mut Plugins,
    hardware: &mut Box<Hardware>,
    kind: &str,
    first: u32,
) -> Listed {
    let objects = plugins.device.objects(hardware, kind, first, PAGE as u32)?;
    if objects.len() > PAGE || objects.iter().any(|object| object.number < first) {
        return Err(anyhow!("it listed objects that were not asked for")).blame(PluginKind::Device);
    }
    let describe =
        |Object { number, fields }| (number, Record::of("number", number).join(fields.into()));
    Ok(objects.into_iter().map(describe).collect())
}

fn describe_qp(qp: &QueuePair) -> Record {
    let record = Record::of("number", qp.number.0)
        .with("service", Value::case(qp.service))
        .with("state", Value::case(qp.state))
        .with("pd", qp.protection_domain)
        .with("requests", qp.send_queue.len() as u64);
    let Some(envelope) = &qp.envelope else { return record };
    record
        .with("peer", std::net::Ipv6Addr::from(envelope.destination.0).to_canonical().to_string())
        .with("peer_qp", qp.connection.remote_qp)
        .with("mtu", qp.connection.mtu)
        .with("initiator_depth", qp.connection.initiator_depth)
        .with("responder_depth", qp.connection.responder_depth)
}

//! Listings of a NIC's objects and counters.

use super::Nic;
use super::queue_pair::QueuePair;
use crate::ids::Nanos;
use crate::plugin::PluginKind;
use crate::record::{Record, Value};

impl Nic {
    pub fn name(&self) -> &str {
        &self.hardware.name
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
        self.hardware.counters.describe()
    }

    pub fn objects(&mut self, now: Nanos) -> Vec<Record> {
        let mut objects = Vec::new();
        self.with_plugins(now, |plugins, hardware| {
            let mut qps = Vec::from_iter(hardware.qps.values());
            qps.sort_by_key(|qp| qp.number);
            for qp in qps {
                let mut record = describe_qp(qp);
                if let Some(progress) = plugins.transport.inspect(qp.number)? {
                    record = record
                        .with("send_psn", progress.send_psn)
                        .with("receive_psn", progress.receive_psn);
                }
                objects.push(record);
            }
            objects.extend(hardware.keys.describe());
            let items = plugins.device.objects(hardware)?.into_iter();
            objects.extend(items.map(|item| Record::from_item("kind", item)));
            Ok(())
        });
        objects
    }
}

fn describe_qp(qp: &QueuePair) -> Record {
    let record = Record::of("kind", "qp")
        .with("number", qp.number.0)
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

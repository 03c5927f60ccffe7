//! The virtual port: the function's view of the link.
//!
//! Its address lists and promiscuous bits tell an eswitch which frames to pass. There is none
//! here: the emulator's switch learns, and the flow tables filter.

use wasmnic_plugin::device::Host;
use wasmnic_plugin::device::steering::Casts;
use wasmnic_plugin::types::Counter;

use super::DEFAULT_MTU;
use crate::command::Command;
use crate::config::Config;
use crate::error::Result;
use crate::layout::nic_vport_context::{self, *};
use crate::layout::{
    modify_nic_vport_context_in, modify_nic_vport_field_select, query_hca_vport_pkey_out,
    query_nic_vport_context_out, query_vport_state_out,
};
use crate::nic::Nic;

/// The only partition key that RoCE uses.
pub const DEFAULT_PARTITION: u16 = 0xffff;

pub struct Vport([u8; nic_vport_context::SIZE]);

impl Vport {
    pub fn new(config: &Config) -> Self {
        let mut context = [0; nic_vport_context::SIZE];
        PERMANENT_ADDRESS.set(&mut context, config.mac);
        SYSTEM_IMAGE_GUID.set(&mut context, config.guid);
        NODE_GUID.set(&mut context, config.guid);
        PORT_GUID.set(&mut context, config.guid);
        MTU.set(&mut context, DEFAULT_MTU);
        DISABLE_UC_LOCAL_LB.set(&mut context, true);
        DISABLE_MC_LOCAL_LB.set(&mut context, true);
        Self(context)
    }

    pub fn roce_enabled(&self) -> bool {
        ROCE_EN.get(&self.0)
    }

    pub fn loopback(&self) -> Casts {
        let mut casts = Casts::empty();
        casts.set(Casts::UNICAST, !DISABLE_UC_LOCAL_LB.get(&self.0));
        casts.set(Casts::MULTICAST, !DISABLE_MC_LOCAL_LB.get(&self.0));
        casts
    }
}

pub fn query(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let context = query_nic_vport_context_out::NIC_VPORT_CONTEXT.of_mut(&mut command.output);
    *context = nic.port.vport.0;
    let violations =
        nic.counter_sets.numbers().map(|set| host.counter(set, Counter::KeyViolations));
    QKEY_VIOLATION_COUNTER.set(context, violations.sum::<u64>().try_into().unwrap_or(u16::MAX));
    Ok(())
}

pub fn modify(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    let selected = modify_nic_vport_context_in::FIELD_SELECT.of(&command.input);
    let given = modify_nic_vport_context_in::NIC_VPORT_CONTEXT.of(&command.input);
    macro_rules! copy {
        ($($bit:ident => $($field:ident),+;)*) => {$(
            if modify_nic_vport_field_select::$bit.get(selected) {
                $($field.copy(given, &mut nic.port.vport.0);)+
            }
        )*};
    }
    copy! {
        MTU => MTU;
        ROCE_EN => ROCE_EN;
        PERMANENT_ADDRESS => PERMANENT_ADDRESS;
        PROMISC => PROMISC_UC, PROMISC_MC, PROMISC_ALL;
        DISABLE_UC_LOCAL_LB => DISABLE_UC_LOCAL_LB;
        DISABLE_MC_LOCAL_LB => DISABLE_MC_LOCAL_LB;
    }
    nic.port.apply(host);
    Ok(())
}

pub fn query_state(nic: &mut Nic, host: &mut dyn Host, command: &mut Command) -> Result {
    const FOLLOWS_THE_LINK: u8 = 2;
    query_vport_state_out::ADMIN_STATE.set(&mut command.output, FOLLOWS_THE_LINK);
    query_vport_state_out::STATE.set(&mut command.output, nic.port.is_up(host).into());
    Ok(())
}

pub fn query_pkey(_: &mut Nic, _: &mut dyn Host, command: &mut Command) -> Result {
    query_hca_vport_pkey_out::PKEY.set(&mut command.output, DEFAULT_PARTITION);
    Ok(())
}

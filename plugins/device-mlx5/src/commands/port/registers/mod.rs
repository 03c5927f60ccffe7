//! The registers behind ACCESS_REG, which give ethtool and dcb their answers.
//!
//! May import: `infiniband`.

mod bridging;
mod link;
mod management;
mod module;
mod physical;
mod subject;

use firmware::checker::check_fields;
use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure};
use mlx5_layout::*;
use wasmnic_plugin::device::Host;
use wasmnic_spec::Layout;

use self::subject::Subject;
use crate::base::command::Command;
use crate::base::config::Config;
use crate::objects::eqs::Eqs;
use crate::objects::port::Port;
use crate::objects::priorities::Priorities;

struct Register {
    id: u16,
    name: &'static str,
    size: usize,
    /// Without one, the register is plain bytes.
    layout: Option<Layout>,
    /// Fills in what the guest sent, so that index fields come back unchanged.
    read: fn(&Subject, &mut dyn Host, &mut [u8]) -> Result,
    write: fn(&mut Subject, &mut dyn Host, &[u8]) -> Result,
}

macro_rules! registers {
    (@shape $size:literal) => { ($size, None) };
    (@shape $layout:ident) => { ($layout::SIZE, Some($layout::LAYOUT)) };
    (@shape ($layout:ident + $more:ident)) => { ($layout::SIZE + $more::SIZE, Some($layout::LAYOUT)) };
    ($($id:literal $name:literal: $shape:tt => $read:path, $write:path;)*) => {
        &[$({
            let (size, layout) = registers!(@shape $shape);
            Register { id: $id, name: $name, size, layout, read: $read, write: $write }
        }),*]
    };
}

const REGISTERS: &[Register] = registers! {
    0x4002 "QPTS": qpts_reg => bridging::trust, bridging::set_trust;
    0x4005 "QETCR": qetc_reg => bridging::shares, bridging::set_shares;
    0x400a "QTCT": qtct_reg => bridging::class, bridging::set_class;
    0x4013 "QPDPM": qpdpm_reg => bridging::dscps, bridging::set_dscps;
    0x4019 "QCAM": qcam_reg => bridging::features, read_only;
    0x5001 "PCAP": pcap_reg => management::services, management::set_services;
    0x5002 "PMLP": pmlp_reg => module::lanes, read_only;
    0x5003 "PMTU": pmtu_reg => link::mtu, link::set_mtu;
    0x5004 "PTYS": ptys_reg => link::modes, link::set_modes;
    0x5006 "PAOS": paos_reg => link::status, link::set_status;
    0x5007 "PFCC": pfcc_reg => bridging::pause, bridging::set_pause;
    0x5008 "PPCNT": ppcnt_reg => link::counts, read_only;
    0x500b "PPTB": pptb_reg => bridging::buffer_map, bridging::set_buffer_map;
    0x500c "PBMC": pbmc_reg => bridging::buffers, bridging::set_buffers;
    0x5031 "PDDR": pddr_reg => link::diagnosis, read_only;
    0x507f "PCAM": pcam_reg => link::port_features, read_only;
    0x6001 "NODE_DESC": 64 => management::node, management::set_node;
    0x7004 "HOST_ENDIANNESS": 16 => management::echo, management::set_endianness;
    0x9014 "MCIA": mcia_reg => module::read, read_only;
    0x9060 "MCQS": mcqs_reg => management::component, read_only;
    0x9061 "MCQI": (mcqi_reg + mcqi_version) => management::version, read_only;
    0x907f "MCAM": mcam_reg => management::managed, read_only;
};

pub fn access(
    config: &Config,
    port: &mut Port,
    priorities: &mut Priorities,
    eqs: &mut Eqs,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    const WRITE: u16 = 0;
    const PCAP: u16 = 0x5001;
    const NODE_DESC: u16 = 0x6001;
    let id = access_register_in::REGISTER_ID.get(&command.input);
    // The others of the port and of its priorities are Ethernet's.
    let exists = id >= NODE_DESC || (id == PCAP) == config.is_infiniband;
    let Some(register) = REGISTERS.iter().find(|register| register.id == id && exists) else {
        bail!(BadParameter, "register {id:#x} is not implemented");
    };
    let Register { name, size, .. } = *register;
    let writes = command.op_mod() == WRITE;
    // A read need only send the fields that say what to read.
    let mut given = access_register_in::REGISTER_DATA.onwards(&command.input).to_vec();
    ensure!(!writes || given.len() >= size, BadInputLength, "{name} has {size} bytes");
    given.resize(size, 0);
    if let Some(layout) = register.layout {
        check_fields(&[layout], &given[..layout.size])?;
    }
    let answer = &mut command.output[access_register_out::REGISTER_DATA.byte_offset()..];
    let Some(answer) = answer.get_mut(..size) else {
        bail!(BadOutputLength, "{name} has {size} bytes");
    };
    let mut subject = Subject { config, port, priorities, eqs };
    if writes {
        (register.write)(&mut subject, host, &given)?;
    }
    answer.copy_from_slice(&given);
    (register.read)(&subject, host, answer)
}

fn read_only(_: &mut Subject, _: &mut dyn Host, _: &[u8]) -> Result {
    bail!(BadParameter, "the register is read-only")
}

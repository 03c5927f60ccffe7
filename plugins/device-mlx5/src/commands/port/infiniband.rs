//! The driver's questions to the agents of an InfiniBand port.

use firmware::error::{Refusal::*, Result};
use firmware::{ensure, error};
use mlx5_layout::{hca_vport_context, mad_ifc_in, mad_ifc_out, query_hca_vport_context_out};
use wasmnic_plugin::device::Host;
use wasmnic_spec::cm::mad;
use wasmnic_spec::management::{self, attribute, class, method, port_info};

use crate::base::command::Command;
use crate::base::config::Config;
use crate::objects::port::Port;

pub fn ask(port: &mut Port, host: &mut dyn Host, command: &mut Command) -> Result {
    const IGNORES_M_KEY: u16 = 1;
    ensure!(!command.uid().is_user(), BadParameter, "only the kernel may ask the agents");
    let number = mad_ifc_in::PORT.get(&command.input);
    ensure!(number == 1, BadParameter, "there is no port {number}");
    let checks_key = command.op_mod() & IGNORES_M_KEY == 0;
    let answer = host.ask_agents(mad_ifc_in::MAD.of(&command.input), checks_key);
    let answer = answer.ok_or_else(|| error!(BadSystemState, "its M_Key is wrong"))?;
    mad_ifc_out::RESPONSE_MAD_PACKET.of_mut(&mut command.output).copy_from_slice(&answer);
    port.follow_subnet(host);
    Ok(())
}

/// PortInfo, as a manager would read it.
pub fn read_port_info(host: &mut dyn Host) -> Result<Vec<u8>> {
    let request = &mut [0; management::SIZE];
    mad::BASE_VERSION.set(request, 1);
    mad::CLASS.set(request, class::SUBNET);
    mad::CLASS_VERSION.set(request, 1);
    mad::METHOD.set(request, method::GET);
    mad::ATTRIBUTE_ID.set(request, attribute::PORT_INFO);
    let answer = host.ask_agents(request, false).ok_or_else(|| error!(BadSystemState, "no answer"));
    Ok(answer?.split_off(management::ATTRIBUTE_START))
}

pub fn query_context(config: &Config, host: &mut dyn Host, command: &mut Command) -> Result {
    let info = &read_port_info(host)?;
    let context = query_hca_vport_context_out::HCA_VPORT_CONTEXT.of_mut(&mut command.output);
    macro_rules! translate {
        ($($to:ident = $from:ident),*) => {
            $(hca_vport_context::$to.set(context, port_info::$from.get(info));)*
        };
    }
    translate!(PORT_PHYSICAL_STATE = PHYSICAL_STATE, PORT_STATE = STATE, VPORT_STATE = STATE);
    translate!(CAP_MASK1 = CAPABILITIES, LID = LID, LMC = LMC, SUBNET_TIMEOUT = SUBNET_TIMEOUT);
    translate!(SM_LID = SM_LID, SM_SL = SM_SERVICE_LEVEL);
    translate!(
        QKEY_VIOLATION_COUNTER = Q_KEY_VIOLATIONS,
        PKEY_VIOLATION_COUNTER = P_KEY_VIOLATIONS
    );
    hca_vport_context::HAS_SMI.set(context, true);
    hca_vport_context::SYSTEM_IMAGE_GUID.set(context, config.guid);
    hca_vport_context::NODE_GUID.set(context, config.guid);
    hca_vport_context::PORT_GUID.set(context, config.guid);
    Ok(())
}

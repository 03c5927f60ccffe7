//! The driver's congestion parameters, as the knobs of the congestion plugins.
//!
//! The vendor states no units. These are ours, chosen so that each knob's default fits its field.

use firmware::error::{Refusal::*, Result};
use firmware::{bail, ensure};
use hns_layout::{dcqcn, hc3, ldcp};
use wasmnic_plugin::device::Host;
use wasmnic_spec::{Layout, Span};

use crate::base::command::Command;
use crate::base::config::{Algorithm, Config};

/// How a field stands for its knob.
#[derive(Clone, Copy)]
enum Unit {
    Same,
    /// The knob counts 1024ths, and the field 128ths.
    Coarse,
    /// The knob is 2 to the power of the field.
    Logarithm,
    /// The knob counts 1024ths, and the field says how often the whole is halved.
    Halvings,
    /// As `Halvings`, but the knob counts what is left of the whole.
    Remainder,
}

const WHOLE: u32 = 1024;
const COARSENESS: u32 = WHOLE / 128;

impl Unit {
    fn of_field(self, field: u32) -> u32 {
        match self {
            Self::Same => field,
            Self::Coarse => field * COARSENESS,
            Self::Logarithm => 1u32.checked_shl(field).unwrap_or(u32::MAX),
            Self::Halvings => WHOLE.checked_shr(field).unwrap_or(0),
            Self::Remainder => WHOLE - Self::Halvings.of_field(field),
        }
    }

    fn of_knob(self, knob: u32) -> u32 {
        let nearest_log = |value: u32| f64::from(value.max(1)).log2().round() as u32;
        match self {
            Self::Same => knob,
            Self::Coarse => knob.div_ceil(COARSENESS),
            Self::Logarithm => nearest_log(knob),
            Self::Halvings => WHOLE.ilog2().saturating_sub(nearest_log(knob)),
            Self::Remainder => Self::Halvings.of_knob(WHOLE.saturating_sub(knob)),
        }
    }
}

/// The field, its knob, and its unit.
type Parameter = (&'static str, &'static str, Unit);

const DCQCN: &[Parameter] = &[
    ("AI", "additive_mbps", Unit::Same),
    ("F", "recovery_steps", Unit::Same),
    ("TKP", "alpha_interval_us", Unit::Logarithm),
    ("TMP", "increase_interval_us", Unit::Logarithm),
    ("ALP", "initial_alpha", Unit::Same),
    ("MAX_SPEED", "max_rate_mbps", Unit::Same),
    ("G", "alpha_retention", Unit::Remainder),
    ("CNP_TIME", "cnp_interval_us", Unit::Same),
];

const LDCP: &[Parameter] = &[
    ("CWD0", "initial_window", Unit::Same),
    ("ALPHA", "alpha_1024", Unit::Coarse),
    ("GAMMA", "gamma_1024", Unit::Halvings),
    ("BETA", "beta_1024", Unit::Halvings),
    ("ETA", "eta_1024", Unit::Halvings),
];

const HC3: &[Parameter] = &[
    ("INITIAL_WINDOW", "initial_window", Unit::Same),
    ("BANDWIDTH", "bandwidth", Unit::Same),
    ("QLEN_SHIFT", "qlen_shift", Unit::Same),
    ("PORT_USAGE_SHIFT", "port_usage_shift", Unit::Same),
    ("OVER_PERIOD", "over_period", Unit::Same),
    ("MAX_STAGE", "max_stage", Unit::Same),
    ("GAMMA_SHIFT", "gamma_shift", Unit::Same),
];

fn parameters(algorithm: Algorithm) -> impl Iterator<Item = (&'static Span, &'static str, Unit)> {
    let (layout, parameters): (&Layout, _) = match algorithm {
        Algorithm::Dcqcn | Algorithm::Dip => (&dcqcn::LAYOUT, DCQCN),
        Algorithm::Ldcp => (&ldcp::LAYOUT, LDCP),
        Algorithm::Hc3 => (&hc3::LAYOUT, HC3),
    };
    parameters.iter().map(|&(field, knob, unit)| {
        (layout.fields.iter().find(|it| it.name == field).expect("its layout has it"), knob, unit)
    })
}

/// The driver reads those of all four algorithms, offered or not. What has no knob reads as zero.
pub fn exchange(
    config: &Config,
    algorithm: Algorithm,
    host: &mut dyn Host,
    command: &mut Command,
) -> Result {
    match (config.plugin_of(algorithm), command.is_read()) {
        (None, true) => _ = command.cleared(),
        (None, false) => bail!(BadParameter, "the config does not offer {algorithm:?}"),
        (Some(plugin), true) => read(host, algorithm, plugin, command.cleared().data()),
        (Some(plugin), false) => write(host, algorithm, plugin, command.data())?,
    }
    Ok(())
}

fn read(host: &mut dyn Host, algorithm: Algorithm, plugin: u8, data: &mut [u8]) {
    for (field, knob, unit) in parameters(algorithm) {
        let value = host.knob(plugin, knob).map_or(0, |value| unit.of_knob(value));
        field.set(data, u128::from(value).min((1 << field.width) - 1));
    }
}

/// The driver writes all at once, and a field may be coarser than its knob. So only those that
/// differ from what it would read are set, and either all of them or none.
fn write(host: &mut dyn Host, algorithm: Algorithm, plugin: u8, given: &[u8]) -> Result {
    let mut current = [0; dcqcn::SIZE];
    read(host, algorithm, plugin, &mut current);
    let mut turned = Vec::new();
    for (field, knob, unit) in
        parameters(algorithm).filter(|(it, ..)| it.get(given) != it.get(&current))
    {
        let value = unit.of_field(field.get(given) as u32);
        turned.extend(host.knob(plugin, knob).map(|old| (knob, old)));
        let is_taken = host.set_knob(plugin, knob, value);
        if !is_taken {
            turned.iter().for_each(|&(knob, old)| _ = host.set_knob(plugin, knob, old));
        }
        ensure!(is_taken, BadParameter, "`{knob}` cannot be {value}");
    }
    Ok(())
}

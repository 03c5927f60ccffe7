//! The key `link_layer`, and what cannot go with InfiniBand.

use anyhow::{Result, bail, ensure};
use wasmnic::{LinkLayer, SWITCH_PORTS};

use super::schema::{NicTable, PortTable};
use super::source::{Place, Source};
use super::whole::Config;

/// All switches are joined, so all that is plugged into them must be of one kind. For InfiniBand,
/// returns where it is chosen.
pub fn agree(nics: &[NicTable], ports: &[PortTable], source: &Source) -> Result<Option<Place>> {
    let is_infiniband = |nic: &&NicTable| {
        nic.link_layer.as_ref().is_some_and(|it| *it.get_ref() == LinkLayer::Infiniband)
    };
    let Some(first) = nics.iter().find(is_infiniband) else { return Ok(None) };
    let others = nics.iter().filter(|nic| !is_infiniband(nic)).map(|nic| &nic.name);
    if let Some(other) = others.chain(ports.iter().map(|port| &port.name)).next() {
        bail!(
            "{}: `{}` is Ethernet, and cannot be cabled to `{}`, which is InfiniBand",
            source.place(other),
            other.get_ref(),
            first.name.get_ref()
        );
    }
    if let Some(nic) = nics.iter().find(|nic| nic.behind.is_some() || nic.subfunctions.is_some()) {
        let place = source.place(&nic.name);
        bail!("{place}: an InfiniBand NIC has no eswitch, so no `behind` or `subfunctions`");
    }
    Ok(first.link_layer.as_ref().map(|key| source.place(key)))
}

pub fn check_subnet(config: &Config, place: &Place) -> Result<()> {
    let cables = config.fabric.iter().flat_map(|fabric| &fabric.cables);
    let mut links = config.nics.iter().map(|nic| nic.link).chain(cables.clone().map(|it| it.link));
    ensure!(
        links.all(|link| link.is_none_or(|link| link.ecn.is_none() && !link.pfc)),
        "{place}: InfiniBand's links are lossless as they are; leave out `pfc` and the `ecn_` keys"
    );
    ensure!(
        config.simulation_place.is_none(),
        "{place}: a simulation has no subnet manager, and so no InfiniBand"
    );
    let mut ends = config.fabric.as_ref().map_or(vec![0; config.nics.len()], |it| it.homes.clone());
    ends.extend(cables.flat_map(|cable| &cable.ends).map(|(switch, _)| switch));
    ends.sort_unstable();
    let most = ends.chunk_by(usize::eq).map(<[_]>::len).max().unwrap_or(0);
    ensure!(most <= SWITCH_PORTS, "{place}: over the limit of {SWITCH_PORTS} ports on one switch");
    Ok(())
}

//! Fills in a config's defaults, and checks what no single value shows.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use toml::Spanned;
use wasmnic::{Kin, LinkSpec, PluginKind};

use super::address::Address;
use super::congestion::Algorithm;
use super::fabric::{CableTable, FabricTable, Plan, SwitchTable};
use super::fault::Fault;
use super::flow::{FlowList, FlowTable};
use super::kin;
use super::link::LinkTable;
use super::link_layer;
use super::mac::Mac;
use super::name::Name;
use super::nic::Nic;
use super::plugin::{Plugin, PluginChoice};
use super::port::{Port, PortKind};
use super::schema::{Document, Kind, NicTable, PortTable};
use super::simulation::Simulation;
use super::source::{Place, Source};
use super::whole::Config;
use super::workload::WorkloadTable;
use crate::files::RunFolder;

const MAX_NICS: usize = 256;
const MAX_PORTS: usize = 256;

impl Config {
    /// Reads `file`, or without one gives the default config.
    pub fn load(file: Option<&Path>, folder: &RunFolder) -> Result<Self> {
        resolve(&file.map_or_else(|| Ok(Source::default()), Source::read)?, folder, None)
    }

    /// A `seed` takes the place of the config's.
    pub fn load_for_simulating(file: &Path, seed: Option<u64>) -> Result<Self> {
        let config = resolve(&Source::read(file)?, &RunFolder::default(), seed)?;
        config.check_is_for_simulating(seed.is_some()).map(|()| config)
    }
}

fn resolve(source: &Source, folder: &RunFolder, seed: Option<u64>) -> Result<Config> {
    let document = source.parse::<Document>()?;
    ensure!(
        !document.nic.is_empty() || !document.port.is_empty(),
        "{}: nothing to serve; add a [[nic]] table with a `name`",
        source.path.display()
    );
    if let Some(extra) = document.port.get(MAX_PORTS) {
        bail!("{}: over the limit of {MAX_PORTS} ports", source.place(&extra.name));
    }
    let mut nics = each_nic(document.nic, source)?;
    let infiniband = link_layer::agree(&nics, &document.port, source)?;
    let kins = kin::relate(&mut nics, source)?;
    if let Some(extra) = nics.get(MAX_NICS) {
        bail!("{}: over the limit of {MAX_NICS} NICs and subfunctions", source.place(&extra.name));
    }
    let switches =
        nics.iter().map(|nic| &nic.switch).chain(document.port.iter().map(|it| &it.switch));
    let switches = Vec::from_iter(switches.cloned());

    let mut resolver = Resolver { source, folder, link: document.link, claimed: HashMap::new() };
    let plan = resolver.plan(document.fabric, document.switch, document.cable)?;
    let find = |name: Spanned<Name>| plan.find(name.get_ref(), &source.place(&name));
    let homes =
        switches.into_iter().map(|name| name.map(find).transpose()).collect::<Result<_>>()?;
    let mut config = Config {
        nics: nics
            .into_iter()
            .zip(kins)
            .map(|(nic, kin)| resolver.nic(nic, kin))
            .collect::<Result<_>>()?,
        ports: document.port.into_iter().map(|port| resolver.port(port)).collect::<Result<_>>()?,
        fabric: plan.finish(homes)?,
        faults: document
            .fault
            .into_iter()
            .map(|it| Fault::new(it, source))
            .collect::<Result<_>>()?,
        ..Config::default()
    };
    add_simulation(
        &mut config,
        (document.simulation, document.flow, document.workload),
        seed,
        source,
    )?;
    infiniband.map_or(Ok(()), |place| link_layer::check_subnet(&config, &place))?;
    Ok(config)
}

/// A table with a `count` stands for that many, with numbers after its name.
fn each_nic(tables: Vec<NicTable>, source: &Source) -> Result<Vec<NicTable>> {
    let mut nics = Vec::new();
    for table in tables {
        let place = source.place(&table.name);
        let count = table.count.map_or(1, |count| count.get().into());
        ensure!(nics.len() + count <= MAX_NICS, "{place}: over the limit of {MAX_NICS} NICs");
        ensure!(count == 1 || table.mac.is_none(), "{place}: {count} NICs cannot share a `mac`");
        for number in 0..count {
            let mut nic = table.clone();
            if table.count.is_some() {
                *nic.name.get_mut() =
                    format!("{}{number}", table.name.get_ref()).parse().context(place.clone())?;
            }
            nics.push(nic);
        }
    }
    Ok(nics)
}

type SimulationTables =
    (Option<Spanned<Simulation>>, Vec<FlowTable>, Option<Spanned<WorkloadTable>>);

fn add_simulation(
    config: &mut Config,
    (settings, flows, workload): SimulationTables,
    seed: Option<u64>,
    source: &Source,
) -> Result<()> {
    let place = settings.as_ref().map(|it| source.place(it));
    let place = place.or(flows.first().map(|flow| source.place(&flow.from)));
    let Some(place) = place.or(workload.as_ref().map(|it| source.place(it))) else { return Ok(()) };
    let mut settings = settings.map_or_else(Simulation::default, Spanned::into_inner);
    settings.seed = seed.unwrap_or(settings.seed);
    settings.check(0).context(place.clone())?;

    let mut list = FlowList::new(&config.nics, &settings);
    flows.into_iter().try_for_each(|flow| list.add_table(flow, source))?;
    if let Some(workload) = workload {
        let (place, workload) = (source.place(&workload), workload.into_inner());
        config.has_random_flows = workload.is_random();
        workload.add_to(&mut list, &config.nics, settings.seed, (&place, source))?;
    }
    let trunks = config.fabric.as_ref().map_or(0, |fabric| 2 * fabric.cables.len());
    settings.check(list.flows.len() + config.nics.len() + trunks).context(place.clone())?;
    (config.flows, config.simulation, config.simulation_place) =
        (list.flows, settings, Some(place));
    Ok(())
}

struct Resolver<'a> {
    source: &'a Source,
    folder: &'a RunFolder,
    link: Option<Spanned<LinkTable>>,
    /// Whatever only one table may use, and the line that uses it.
    claimed: HashMap<String, usize>,
}

impl Resolver<'_> {
    fn plan(
        &mut self,
        shape: Option<Spanned<FabricTable>>,
        switches: Vec<SwitchTable>,
        cables: Vec<CableTable>,
    ) -> Result<Plan> {
        let mut plan = Plan::default();
        if let Some(shape) = shape {
            let link =
                self.link(shape.get_ref().link().map(|it| Spanned::new(shape.span(), it)))?;
            plan.add_shape(*shape.get_ref(), link, &self.source.place(&shape))?;
        }
        for SwitchTable { name } in switches {
            plan.add_switch(name.get_ref().to_string(), &self.source.place(&name))?;
        }
        for CableTable { between, link } in cables {
            let ([one, other], place) = self.locate(between);
            let ends = [plan.find(&one, &place)?, plan.find(&other, &place)?];
            plan.add_cable(ends, self.link(link)?, &place)?;
        }
        plan.names()
            .try_for_each(|(name, place)| self.claim(format!("the name `{name}`"), place))?;
        Ok(plan)
    }

    fn nic(&mut self, table: NicTable, kin: Kin) -> Result<Nic> {
        let (name, place) = self.name(table.name)?;
        if !kin.is_subfunction {
            self.claim_socket(&name.socket(), &place)?;
        }

        let (mac, mac_place) = match table.mac {
            Some(mac) => self.locate(mac),
            None => (Mac::derive(&self.folder.absolute()?, &name)?, place.clone()),
        };
        self.claim(format!("the MAC address {mac}"), &mac_place)?;

        let plugin = |kind, choice: Option<Spanned<PluginChoice>>, default: &str| {
            let (choice, place) = match choice {
                Some(choice) => self.locate(choice),
                None => (PluginChoice::default(), place.clone()),
            };
            Plugin::find(kind, choice, default, place, self.source)
        };
        let device = plugin(PluginKind::Device, table.device, PluginKind::Device.default_plugin())?;
        let loaded = device.load()?;
        let defaults = |kind| loaded.defaults(kind).map_err(|error| device.blame(error));
        let companion = |kind, choice| plugin(kind, choice, &defaults(kind)?[0].label);
        let (congestion, congestion_place) = table.congestion.map(|it| self.locate(it)).unzip();
        let window_kib = table.window_kib.map(|kib| self.locate(kib));
        Ok(Nic {
            name,
            mac,
            transport: companion(PluginKind::Transport, table.transport)?,
            icrc: companion(PluginKind::Icrc, table.icrc)?,
            congestion: Algorithm::find_all(
                congestion,
                &defaults(PluginKind::Congestion)?,
                congestion_place.as_ref().unwrap_or(&place),
                self.source,
            )?,
            device,
            window_limit: table.window_limit,
            window_bytes: window_kib.map(|(kib, place)| (u32::from(kib.get()) << 10, place)),
            link: self.link(table.link)?.filter(|_| kin.behind.is_none()),
            kin,
            link_layer: table.link_layer.map(Spanned::into_inner).unwrap_or_default(),
        })
    }

    fn port(&mut self, table: PortTable) -> Result<Port> {
        let (name, name_place) = self.name(table.name)?;
        let (kind, kind_place) = self.locate(table.kind);
        let listen = table.listen.map(|address| self.locate(address));
        let connect = table.connect.map(|address| self.locate(address));
        let interface = table.interface.map(|interface| self.locate(interface));

        let kind = match (kind, listen, connect, interface) {
            (Kind::Stream, _, _, Some((_, place))) => {
                bail!("{place}: `interface` is for tap ports, and this is a stream port")
            }
            (Kind::Stream, Some(_), Some((_, place)), _) => {
                bail!("{place}: a port has either `listen` or `connect`, not both")
            }
            (Kind::Stream, None, Some((address, place)), None) => {
                if let Address::Unix(socket) = &address {
                    self.folder.check_fits(socket).context(place)?;
                }
                PortKind::Connect(address)
            }
            (Kind::Stream, listen, None, None) => {
                let (address, place) =
                    listen.unwrap_or((Address::Unix(name.socket()), name_place.clone()));
                match &address {
                    Address::Unix(socket) => self.claim_socket(socket, &place)?,
                    Address::Tcp(address) => {
                        self.claim(format!("the address {address}"), &place)?
                    }
                }
                PortKind::Listen(address)
            }
            (Kind::Tap, Some((_, place)), _, _) | (Kind::Tap, _, Some((_, place)), _) => {
                bail!(
                    "{place}: `listen` and `connect` are for stream ports, and this is a tap port"
                )
            }
            (Kind::Tap, None, None, None) => {
                bail!("{kind_place}: a tap port needs an `interface`, such as \"tap0\"")
            }
            (Kind::Tap, None, None, Some((interface, place))) => {
                self.claim(format!("the interface {interface}"), &place)?;
                PortKind::Tap(interface)
            }
        };
        Ok(Port { name, kind, link: self.link(table.link)?, place: name_place })
    }

    fn link(&self, own: Option<Spanned<LinkTable>>) -> Result<Option<LinkSpec>> {
        let Some(table) = own.as_ref().or(self.link.as_ref()) else { return Ok(None) };
        let common = self.link.as_ref().map_or_else(LinkTable::default, |it| *it.get_ref());
        table.get_ref().resolve(common).map(Some).context(self.source.place(table))
    }

    fn name(&mut self, name: Spanned<Name>) -> Result<(Name, Place)> {
        let (name, place) = self.locate(name);
        self.claim(format!("the name `{name}`"), &place)?;
        Ok((name, place))
    }

    fn locate<T>(&self, value: Spanned<T>) -> (T, Place) {
        let place = self.source.place(&value);
        (value.into_inner(), place)
    }

    fn claim_socket(&mut self, socket: &Path, place: &Place) -> Result<()> {
        self.folder.check_fits(socket).context(place.clone())?;
        let path = std::path::absolute(self.folder.join(socket))?;
        self.claim(format!("the socket {}", path.display()), place)
    }

    fn claim(&mut self, what: String, place: &Place) -> Result<()> {
        if let Some(line) = self.claimed.get(&what) {
            bail!("{place}: {what} is also used on line {line}");
        }
        self.claimed.insert(what, place.line);
        Ok(())
    }
}

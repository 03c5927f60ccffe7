//! A simulation's flows, from its config or from a CSV file.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord, Trim};
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;

use super::name::Name;
use super::nic::Nic;
use super::simulation::Simulation;
use super::source::{Place, Source, read_bounded};

const MAX_FLOWS: usize = 100_000;
const MAX_FILE_MIB: u64 = 16;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    #[default]
    Write,
    Read,
}

/// Bytes that move over a queue pair of their own, between two positions in the list of NICs.
#[derive(Clone, Copy)]
pub struct Flow {
    pub from: usize,
    pub to: usize,
    pub bytes: u64,
    pub start: Duration,
    pub operation: Operation,
}

impl Flow {
    /// The NIC that posts its requests.
    pub fn requester(&self) -> usize {
        if self.operation == Operation::Read { self.to } else { self.from }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[flow]] table")]
pub struct FlowTable {
    pub from: Spanned<Name>,
    to: Spanned<Name>,
    bytes: Spanned<u64>,
    start_us: Option<f64>,
    operation: Option<Operation>,
}

const COLUMNS: [&str; 5] = ["from", "to", "bytes", "start_us", "operation"];

#[derive(Deserialize)]
struct Row {
    from: Name,
    to: Name,
    #[serde(deserialize_with = "whole_number")]
    bytes: u64,
    start_us: Option<f64>,
    operation: Option<Operation>,
}

/// Checks each flow as it comes.
pub struct FlowList<'a> {
    nics: HashMap<&'a str, usize>,
    end: Duration,
    pub flows: Vec<Flow>,
}

impl<'a> FlowList<'a> {
    pub fn new(nics: &'a [Nic], simulation: &Simulation) -> Self {
        let nics = nics.iter().map(|nic| nic.name.as_str()).zip(0..).collect();
        Self { nics, end: simulation.duration(), flows: Vec::new() }
    }

    pub fn add(&mut self, flow: Flow, place: &Place) -> Result<()> {
        ensure!(self.flows.len() < MAX_FLOWS, "{place}: over the limit of {MAX_FLOWS} flows");
        ensure!(
            flow.start < self.end,
            "{place}: flow {}'s `start_us` is past the simulation's `duration_ms`",
            self.flows.len()
        );
        self.flows.push(flow);
        Ok(())
    }

    pub fn add_table(&mut self, table: FlowTable, source: &Source) -> Result<()> {
        let FlowTable { from, to, bytes, start_us, operation } = table;
        let places = [source.place(&from), source.place(&to), source.place(&bytes)];
        let (from, to, bytes) = (from.into_inner(), to.into_inner(), bytes.into_inner());
        self.add_row(Row { from, to, bytes, start_us, operation }, places.each_ref())
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let bytes = read_bounded(path, MAX_FILE_MIB)?;
        let mut reader =
            ReaderBuilder::new().flexible(true).trim(Trim::All).from_reader(&bytes[..]);
        let names = column_names(&mut reader).with_context(|| Place::new(path, 1))?;
        let (mut line, mut counted) = (1, 0);
        for record in reader.records() {
            let record = record.with_context(|| path.display().to_string())?;
            if record.iter().all(str::is_empty) {
                continue;
            }
            // A record's own position is before the line ends that precede it.
            let start = record.position().map_or(0, |it| it.byte() as usize);
            let blank = bytes[start..].iter().take_while(|it| b"\r\n".contains(it)).count();
            line += bytes[counted..start + blank].iter().filter(|&&it| it == b'\n').count();
            counted = start + blank;
            let place = Place::new(path, line);
            self.add_row(parse(&record, &names).with_context(|| place.clone())?, [&place; 3])?;
        }
        Ok(())
    }

    fn add_row(&mut self, row: Row, [of_from, of_to, of_bytes]: [&Place; 3]) -> Result<()> {
        let find = |name: &Name, place| {
            let position = self.nics.get(name.as_str()).copied();
            position.with_context(|| format!("{place}: there is no NIC `{name}`"))
        };
        let (from, to) = (find(&row.from, of_from)?, find(&row.to, of_to)?);
        ensure!(from != to, "{of_to}: a flow needs two NICs");
        ensure!(row.bytes > 0, "{of_bytes}: a flow has at least one byte");
        let nanos = row.start_us.unwrap_or(0.0) * 1e3;
        ensure!(nanos >= 0.0, "{of_from}: `start_us` is 0 or more");
        let (start, operation) =
            (Duration::from_nanos(nanos.round() as u64), row.operation.unwrap_or_default());
        self.add(Flow { from, to, bytes: row.bytes, start, operation }, of_from)
    }
}

/// A spreadsheet may save empty columns, which have no name.
fn column_names(reader: &mut Reader<&[u8]>) -> Result<StringRecord> {
    let names = StringRecord::from_iter(reader.headers()?.iter().map(str::to_ascii_lowercase));
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !COLUMNS.contains(name)) {
        bail!("{name:?} is no column. With commas between them, they are: {}", COLUMNS.join(","));
    }
    Ok(names)
}

fn parse(record: &StringRecord, names: &StringRecord) -> Result<Row> {
    ensure!(record.len() == names.len(), "{} cells under {} names", record.len(), names.len());
    for (name, cell) in names.iter().zip(record) {
        ensure!(cell.is_empty() || !name.is_empty(), "{cell:?} is in a column with no name");
    }
    record.deserialize(Some(names)).map_err(|error| match error.kind() {
        ErrorKind::Deserialize { err, .. } => match err.field() {
            Some(column) => anyhow!("`{}`: {}", &names[column as usize], err.kind()),
            None => anyhow!("{}", err.kind()),
        },
        _ => error.into(),
    })
}

/// Spreadsheets and numpy write one as `1250000.0` or `1.25e6`.
fn whole_number<'de, D: Deserializer<'de>>(cell: D) -> Result<u64, D::Error> {
    let text = <&str>::deserialize(cell)?;
    let is_whole = |it: &f64| it.fract() == 0.0 && (0.0..u64::MAX as f64).contains(it);
    let number = text.parse().ok().or_else(|| Some(text.parse().ok().filter(is_whole)? as u64));
    number.ok_or_else(|| de::Error::custom(format!("`bytes`: {text:?} is not a whole number")))
}

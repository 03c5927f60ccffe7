//! Records as aligned text.

use std::io::Write;

use anyhow::Result;
use indexmap::IndexSet;
use tabwriter::TabWriter;
use wasmnic::Record;

/// A table for each run of records of one `kind`, with a column for each name in it.
pub fn render(records: &[Record]) -> Result<String> {
    let is_listing = |record: &Record| record.get("number").is_some();
    let groups = records.chunk_by(|a, b| !is_listing(a) || a.get("kind") == b.get("kind"));
    Ok(groups.map(render_one).collect::<Result<Vec<_>>>()?.join("\n"))
}

fn render_one(records: &[Record]) -> Result<String> {
    let names: IndexSet<_> = records.iter().flat_map(Record::names).collect();
    let mut table = TabWriter::new(Vec::new());
    writeln!(table, "{}", Vec::from_iter(names.iter().map(|name| name.to_uppercase())).join("\t"))?;
    for record in records {
        let cell = |name: &&str| record.get(name).map_or("-".into(), ToString::to_string);
        let cells = names.iter().map(cell).map(|text| text.replace(char::is_control, " "));
        writeln!(table, "{}", Vec::from_iter(cells).join("\t"))?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

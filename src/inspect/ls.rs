//! `dumpq ls`: what a dump holds.

use anyhow::{Result, bail};

use super::census::{Census, Entry};
use crate::session::Session;
use crate::value::{Arena, Document, Value};

pub fn run(session: &Session) -> Result<()> {
    let census = Census::take(session, false)?;
    let damage = census.all_damage();
    match damage.first() {
        Some(first) if census.entries.is_empty() => bail!("{first}"),
        Some(first) if !session.env.runtime.options.skip_invalid => {
            bail!("{first} (--skip-invalid lists what can be read, and `dumpq verify` all the damage)")
        }
        _ => {}
    }
    let arena = Arena::new();
    session.print(census.entries.iter().map(|entry| row(entry, &arena)).collect())?;
    damage.iter().chain(&census.faults).for_each(|fault| session.env.runtime.warn(fault));
    Ok(())
}

fn row<'a>(entry: &'a Entry, arena: &'a Arena) -> Document<'a> {
    let metadata = entry.stored.metadata().ok().and_then(Value::as_document);
    let indexes = metadata.and_then(|metadata| metadata.get("indexes").as_array()).filter(|_| entry.kind != "view");
    let names = indexes.map(|indexes| indexes.iter().filter_map(|index| Some(index.as_document()?.get("name"))));
    let mut fields = entry.fields();
    fields.push(("indexes", names.map_or(Value::Missing, |names| Value::array(names, arena))));
    fields.push(("viewOn", entry.stored.option("viewOn").unwrap_or_default()));
    Document::of(fields, arena)
}
